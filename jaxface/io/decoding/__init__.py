"""What the readers of photos and video need to know about formats."""
