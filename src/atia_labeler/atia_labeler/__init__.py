"""The dataset, and what is made from it."""
