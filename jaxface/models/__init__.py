"""Flax NNX modules, and saving and loading their weights."""
