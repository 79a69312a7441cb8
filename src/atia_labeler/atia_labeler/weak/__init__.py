"""Learning from counts and tags, where each box is a choice among proposals."""
