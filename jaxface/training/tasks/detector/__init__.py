"""Training the detector stage."""
