"""Training the verifier stage."""
