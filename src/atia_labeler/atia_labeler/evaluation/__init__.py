"""Scores a dataset against labels from elsewhere."""
