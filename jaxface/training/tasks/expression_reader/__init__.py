"""Training the layers that correct an expression network with the landmarks."""
