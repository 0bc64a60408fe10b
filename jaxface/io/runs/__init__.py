"""What a run leaves on disk, and how a later run keeps it safe or goes on from it."""
