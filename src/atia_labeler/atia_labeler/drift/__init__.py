"""What the radio says of a detector's recall, with no human labels."""
