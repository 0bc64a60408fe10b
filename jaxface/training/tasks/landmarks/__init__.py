"""Training the landmarks stage."""
