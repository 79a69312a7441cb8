"""One HTML page about a dataset and its models."""
