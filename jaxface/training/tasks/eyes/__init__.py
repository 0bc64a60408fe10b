"""Training the network that reads one eye."""
