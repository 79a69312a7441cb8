"""Running a trained detector. Only `yolo` and `hub` import torch."""
