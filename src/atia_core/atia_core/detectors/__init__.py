"""Running a trained detector. Its `base` and `loading` do not import torch."""
