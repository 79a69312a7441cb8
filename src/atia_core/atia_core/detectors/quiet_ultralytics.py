"""Ultralytics, imported so that it keeps off the network and leaves the process as it was.

It reads its switches once, on import, so Atia imports it only from here.
"""

import os

import cv2
import torch

from atia_core.detectors.cache import cache_folder

os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": str(cache_folder())}
os.environ.setdefault("YOLO_VERBOSE", "0")
os.environ.setdefault("ULTRALYTICS_SAFE_LOAD", "1")  # A .pt file is a pickle, which could run anything.
os.environ.setdefault("OMP_NUM_THREADS", str(torch.get_num_threads()))  # Ultralytics would set it to 1.

_opencv_threads = cv2.getNumThreads()
import ultralytics.nn.tasks  # noqa: E402
from ultralytics import YOLO  # noqa: E402
from ultralytics.utils.downloads import GITHUB_ASSETS_NAMES as PUBLISHED_WEIGHTS  # noqa: E402

cv2.setNumThreads(_opencv_threads)

__all__ = ["PUBLISHED_WEIGHTS", "YOLO", "ultralytics"]
