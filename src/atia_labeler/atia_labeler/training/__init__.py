"""Fitting an Ultralytics network to examples. Importing any module here imports torch."""
