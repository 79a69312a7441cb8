"""The ranging node."""
