"""The labeler node."""
