"""Fitting the resting face that blendshapes are measured against."""
