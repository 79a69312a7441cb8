"""Sources of ranges."""
