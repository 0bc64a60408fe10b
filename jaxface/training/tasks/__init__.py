"""A package for each stage, with its samples, its loss, and its recipe for a user's own data."""
