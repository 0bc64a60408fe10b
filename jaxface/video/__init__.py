"""Faces over time: following them, telling them apart, and smoothing them."""
