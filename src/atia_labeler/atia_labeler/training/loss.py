"""Ultralytics' detection loss, with weights, ignore regions, and a teacher for what the labels leave open."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from atia_core.detectors.quiet_ultralytics import ultralytics
from atia_labeler.training.mosaic import Canvas, Marks

Predictions = Mapping[str, Any]
"""What a detection head gives in training."""

BOX_GAIN, CLASS_GAIN, EDGE_GAIN = 7.5, 0.5, 1.5  # Ultralytics' own.
LEAST_REGION_PX = 16  # Ultralytics' assigner widens a label to this, so a region must reach as far.
KEPT_SCORE = 0.1  # From here up, the teacher's box for an unmarked class is taught too.


class Batch(NamedTuple):
    """Each kind of mark is canvases x boxes x (4 + channels), padded with zeros."""

    images: Tensor
    labels: Tensor
    ignored: Tensor
    unmarked: Tensor

    @classmethod
    def of(cls, canvases: Sequence[Canvas], device: torch.device) -> Self:
        pixels, *kinds = zip(*canvases, strict=True)
        images = torch.from_numpy(np.stack(pixels)).to(device).flip(-1).permute(0, 3, 1, 2) / 255
        return cls(images, *(_padded(kind).to(device) for kind in kinds))


def _padded(kind: Sequence[Marks]) -> Tensor:
    rows = [torch.from_numpy(np.hstack(marks, dtype=np.float32)) for marks in kind]
    return torch.nn.utils.rnn.pad_sequence([*rows, torch.zeros(1, rows[0].shape[1])], batch_first=True)[:-1]


class TolerantLoss:
    """`absent` marks the channels that no label concerns. `class_weights` multiply each channel's labels."""

    def __init__(self, module: Any, absent: Tensor, class_weights: Tensor) -> None:
        shell = SimpleNamespace(parameters=module.parameters, model=module.model, args=None)
        stock = ultralytics.utils.loss.v8DetectionLoss
        # The second is for the head of YOLO26 and its kin that gives one box for each object.
        self._stock = {"one2many": stock(shell), "one2one": stock(shell, tal_topk=7, tal_topk2=1)}
        self._absent, self._class_weights = absent, class_weights

    def __call__(self, predictions: Predictions, batch: Batch, taught: Predictions | None = None) -> Tensor:
        if "one2many" not in predictions:
            return self._of_head(self._stock["one2many"], predictions, batch, taught)
        return sum(
            self._of_head(stock, predictions[head], batch, taught and taught[head]) / 2
            for head, stock in self._stock.items()
        )

    def _of_head(self, stock: Any, head: Predictions, batch: Batch, taught: Predictions | None) -> Tensor:
        anchors, strides = ultralytics.utils.tal.make_anchors(
            [it.float() for it in head["feats"]], stock.stride
        )
        logits, edges = _by_anchor(head)
        boxes = stock.bbox_decode(anchors, edges)
        label_weights, label_classes = (batch.labels[..., 4:] * self._class_weights).max(dim=2, keepdim=True)
        _, target_boxes, targets, assigned, label_rows = stock.assigner(
            logits.detach().sigmoid(),
            boxes.detach() * strides,
            anchors * strides,
            label_classes.float(),
            batch.labels[..., :4],
            (label_weights > 0).float(),
        )
        # Where a region overlaps a label, the label counts: or nothing would suppress second boxes on it.
        labelled = _covering(batch.labels, anchors * strides).any(dim=2, keepdim=True)
        background = (labelled | ~_covering(batch.ignored, anchors * strides)).float()
        weights = torch.where(assigned[..., None], label_weights.gather(1, label_rows[..., None]), background)
        box_weights, target_boxes = targets * weights, target_boxes / strides
        total = box_weights.sum().clamp(min=1)
        if taught:
            old_logits, old_edges = _by_anchor(taught)
            old = torch.nn.functional.pad(old_logits.sigmoid(), (0, logits.shape[2] - old_logits.shape[2]))
            left_open = self._absent | (_covering(batch.unmarked, anchors * strides) & ~assigned[..., None])
            targets, weights = torch.where(left_open, old, targets), torch.where(left_open, 1, weights)
            kept = old * left_open * (old >= KEPT_SCORE) * ~assigned[..., None]
            target_boxes = torch.where(
                assigned[..., None], target_boxes, stock.bbox_decode(anchors, old_edges)
            )
            box_weights, assigned = box_weights + kept, assigned | kept.any(dim=2)
            total = box_weights.sum().clamp(min=1)
        class_loss = binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum") / total
        size_px = torch.tensor(batch.images.shape[2:], device=logits.device)
        box_loss, edge_loss = stock.bbox_loss(
            edges, boxes, anchors, target_boxes, box_weights, total, assigned, size_px, strides
        )
        return BOX_GAIN * box_loss + CLASS_GAIN * class_loss + EDGE_GAIN * edge_loss


def _by_anchor(head: Predictions) -> tuple[Tensor, Tensor]:
    return head["scores"].float().transpose(1, 2).contiguous(), head["boxes"].float().transpose(
        1, 2
    ).contiguous()


def _covering(regions: Tensor, anchors_px: Tensor) -> Tensor:
    """Canvases x anchors x channels: whether the anchor lies in a region that concerns the channel."""
    middles = (regions[..., :2] + regions[..., 2:4]) / 2
    reaches = (regions[..., 2:4] - regions[..., :2]).clamp(min=LEAST_REGION_PX) / 2
    within = ((anchors_px[:, None] - middles[:, None]).abs() <= reaches[:, None]).all(dim=3)
    return within.float() @ regions[..., 4:] > 0
