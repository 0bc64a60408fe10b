"""Training the expression stage."""
