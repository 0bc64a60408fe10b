"""Training the network that tells whether a mouth can be seen."""
