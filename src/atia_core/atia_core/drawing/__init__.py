"""Labels drawn on an image."""
