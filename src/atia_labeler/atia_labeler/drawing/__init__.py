"""Pictures of final frames, for people."""
