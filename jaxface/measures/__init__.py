"""What is worked out from results: events, summaries and symmetry."""
