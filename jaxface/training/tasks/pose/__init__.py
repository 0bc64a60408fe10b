"""Training the pose stage."""
