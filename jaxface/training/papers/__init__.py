"""The experiments of the five papers. The scripts of the same names in `train/` configure and call them."""
