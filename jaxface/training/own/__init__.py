"""Training and evaluating each stage on a user's own data."""
