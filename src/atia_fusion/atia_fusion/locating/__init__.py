"""Tracks from ranges alone."""
