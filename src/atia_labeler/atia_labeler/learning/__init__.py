"""The loop: make a candidate, judge it against the running model, and put it into service or back."""
