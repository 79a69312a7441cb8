"""Records, geometry, recordings and privacy rules that every Atia package shares."""
