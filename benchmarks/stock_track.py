"""Ultralytics' own `track()`, to measure Atia beside. It prints its frames per second, without its start-up.

python benchmarks/stock_track.py MODEL VIDEO FRAMES [TRACKER]
"""

import os
import sys
import time
from itertools import islice

# It keeps off the network, and is otherwise left as it comes.
os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_VERBOSE": "0"}
sys.modules["openvino_telemetry"] = None
WARM_UP = 10

if __name__ == "__main__":
    from ultralytics import YOLO

    model, video, frames, *tracker = sys.argv[1:]
    options = {"tracker": tracker[0]} if tracker else {}
    results = YOLO(model, task="detect").track(video, stream=True, verbose=False, **options)
    list(islice(results, WARM_UP))
    started_s = time.monotonic()
    count = sum(1 for _ in islice(results, int(frames)))
    print(count / (time.monotonic() - started_s))
