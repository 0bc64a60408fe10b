"""The stages joined: as one pure function, and on the host with batching and tracking."""
