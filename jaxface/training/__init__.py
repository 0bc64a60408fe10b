"""One training loop for every task, and a small module for each task."""
