"""Photos, video, tables and drawings. Nothing here imports JAX."""
