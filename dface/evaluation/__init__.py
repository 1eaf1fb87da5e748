"""Benchmark protocols: lists in, folds out, each run through the pipeline."""
