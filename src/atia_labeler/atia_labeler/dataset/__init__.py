"""A dataset folder: one SQLite file, the images, and labels.csv."""
