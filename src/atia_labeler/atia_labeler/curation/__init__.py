"""Which of a dataset's frames to train and to validate on. It only reads the dataset."""
