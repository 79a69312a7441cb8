"""Runs an exported Ultralytics detector under OpenVINO, on the CPU, without torch."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from atia_core.arrays import Floats, Pixels
from atia_core.boxes import Boxes
from atia_core.cores import cores
from atia_core.detectors.exports import Export, damaged
from atia_core.detectors.quiet_openvino import openvino
from atia_core.picture import NOTHING_GREY

# As in Ultralytics' own prediction.
SAME_OBJECT_IOU = 0.7
MOST_BOXES = 300
MOST_CANDIDATES = 3000
MOST_SHAPES = 8  # Each size of image has a network of its own, which is faster than one that takes any.


class CompiledDetector:
    device = "cpu"

    def __init__(self, export: Export, spare_cores: int = 0) -> None:
        """It leaves `spare_cores` to other work, where it can."""
        self.runtime = "OpenVINO" + " in INT8" * bool(export.card.quantised_from)
        self._card, self._names = export.card, np.array(export.card.names, dtype=object)
        self._core, self._threads = openvino.Core(), max(cores() - spare_cores, 1)
        try:
            self._network = self._core.read_model(export.network)
        except RuntimeError:
            raise damaged(export.network.parent) from None
        self._request = lru_cache(MOST_SHAPES)(self._compile)

    def detect(self, images: Sequence[Pixels], least_score: float, side_px: int | None = None) -> list[Boxes]:
        found = []
        for image in images:
            padded, gain, corner = letterbox(image, side_px or self._card.side_px, self._card.stride_px)
            request = self._request(padded.shape, side_px)
            request.set_input_tensor(openvino.Tensor(padded[None], shared_memory=True))
            request.infer(share_outputs=True)
            boxes = self._decode(request.get_output_tensor().data[0], least_score)
            xyxy = ((boxes.xyxy - corner * 2) / gain).clip(0, image.shape[1::-1] * 2)
            found.append(Boxes(xyxy, boxes.scores, boxes.names))
        return found

    def _compile(self, shape: tuple[int, ...], side_px: int | None) -> openvino.InferRequest:
        """Crops are given a `side_px`, and so a request of their own, which another thread may use."""
        network = self._network.clone()
        network.reshape([1, *shape])
        threads = 1 if side_px else self._threads
        options = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }
        return self._core.compile_model(network, "CPU", options).create_infer_request()

    def _decode(self, output: Floats, least_score: float) -> Boxes:
        """The rows are each box's middle, width and height, and then a score for each class."""
        best = output[4:].max(axis=0)
        likely = np.flatnonzero((best > least_score) & (output[2] > 0) & (output[3] > 0))
        likely = likely[np.argsort(-best[likely], kind="stable")[:MOST_CANDIDATES]]
        xywh, scores = output[:4, likely].T.astype(float), best[likely]
        xywh[:, :2] -= xywh[:, 2:] / 2
        classes = output[4:, likely].argmax(axis=0)
        distinct = cv2.dnn.NMSBoxesBatched(
            xywh.tolist(), scores.tolist(), classes.tolist(), 0, SAME_OBJECT_IOU
        )
        kept = np.array(distinct, dtype=int)[:MOST_BOXES]
        xywh[:, 2:] += xywh[:, :2]
        return Boxes(xywh[kept], scores[kept].astype(float), self._names[classes[kept]])


def letterbox(image: Pixels, side_px: int, stride_px: int) -> tuple[Pixels, float, tuple[int, int]]:
    """Scaled to a longer side, and padded evenly to whole strides. Also the scale, and the image's corner."""
    gain = side_px / max(image.shape[:2])
    width, height = (max(round(gain * side), 1) for side in image.shape[1::-1])
    across, down = -width % stride_px, -height % stride_px
    left, top = across // 2, down // 2
    margins = top, down - top, left, across - left
    scaled = cv2.resize(image, (width, height))
    return (
        cv2.copyMakeBorder(scaled, *margins, cv2.BORDER_CONSTANT, value=[NOTHING_GREY] * 3),
        gain,
        (left, top),
    )
