"""Frames and ranges in, labels out: proposers, tracking and association."""
