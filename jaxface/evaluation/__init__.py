"""Matching results to labels and scoring them, for `jaxface evaluate`, the papers and the benchmarks."""
