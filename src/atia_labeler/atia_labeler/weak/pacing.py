"""Chooses a box for each weak label, and admits the choices to training from the easiest on.

Each round chooses anew with the model as it then is. A class that the model does not know yet starts from the
proposals that recur in its images and not in the others.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from atia_core.arrays import Floats, Mask
from atia_core.boxes import Boxes, area, inside, iou
from atia_core.detectors.base import Detector
from atia_labeler.evaluation.detections import detect_all
from atia_labeler.examples import Example
from atia_labeler.weak.proposals import NO_PROPOSALS, Proposals, Proposer
from atia_labeler.weak.refining import one_for_each_object

ADMITTED = (0.5, 0.7, 0.85, 0.95)
"""The share of the choices that each round trains on. The hardest are never trusted."""
LEAST_SCORE = 0.05
PLAUSIBLE_SCORE = 0.25  # A count is a lower bound, so a box that is likelier than this is not background.
SAME_OBJECT = 0.5  # The share of either box that lies in the other.
STIRRING_SHARE = 0.3  # Of a box, within the foreground.
LEAST_LEEWAY = 0.2
LEAST_WEIGHT = 0.3
COMPARED_IMAGES = 40
HARD_CLASS = 0.5  # A class whose choices score below this share of the easiest's sits out the first round.


class _Choice(NamedTuple):
    chosen: Boxes
    possible_xyxy: Floats
    """Where further objects may be."""


class _Bar(NamedTuple):
    """What a class's choices must be like. An odd shape is mostly two objects, or a part of one."""

    least_score: float
    usual_shape: float
    shape_leeway: float

    @classmethod
    def of(cls, chosen: Boxes, share: float) -> Self:
        shapes = np.sort(_shapes(chosen))
        half = len(shapes) // 2
        widths = shapes[half:] - shapes[: len(shapes) - half]
        densest = int(widths.argmin())  # The narrowest stretch that holds half of them.
        usual, leeway = (
            float(shapes[densest] + widths[densest] / 2),
            max(float(widths[densest]), LEAST_LEEWAY),
        )
        return cls(
            float(np.quantile(chosen.scores[np.abs(_shapes(chosen) - usual) <= leeway], 1 - share)),
            usual,
            leeway,
        )

    def admits(self, chosen: Boxes) -> Mask:
        return (chosen.scores >= self.least_score) & (
            np.abs(_shapes(chosen) - self.usual_shape) <= self.shape_leeway
        )


def _shapes(boxes: Boxes) -> Floats:
    sides = (boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]).clip(1)
    return np.log(sides[:, 0] / sides[:, 1])


class Pacer:
    def __init__(self, examples: Sequence[Example]) -> None:
        self._examples, self._proposer = examples, Proposer(examples)
        self._proposals: dict[int, Proposals] = {}
        self._choices: dict[int, _Choice] = {}
        weak = [number for number, example in enumerate(examples) if example.wanted]
        self._queue = np.random.default_rng(0).permutation(weak).tolist()
        self._labelled = {name for example in examples for name in example.labels.names}

    def choose(self, detector: Detector | None, known: Collection[str], in_time: Callable[[], bool]) -> None:
        """`detector` knows the `known` classes. Images that time leaves over come first next round."""
        found: dict[int, Boxes] = {}
        for number in self._queue:
            if len(found) >= COMPARED_IMAGES and not in_time():
                break
            example = self._examples[number]
            boxes = detect_all(detector, [example], LEAST_SCORE)[0] if detector else Boxes()
            found[number] = one_for_each_object(boxes)
            # A class that also has labels is left to the model, which those teach.
            unlabelled = any(it.class_name not in self._labelled for it in example.wanted)
            if unlabelled and number not in self._proposals:
                self._proposals[number] = self._proposer.propose(number, found[number].xyxy)
        self._queue.sort(key=found.__contains__)
        new = {it.class_name for number in found for it in self._examples[number].wanted}
        rivals = {name: self._compared(name) for name in new - {*known, *self._labelled}}
        for number, boxes in found.items():
            example, proposals = self._examples[number], self._proposals.get(number, NO_PROPOSALS)
            if proposals.moving and not example.labels:
                boxes = boxes[inside(boxes.xyxy, proposals.xyxy).sum(axis=1) >= STIRRING_SHARE]
            guesses = (_by_likeness(proposals, name, *others) for name, others in rivals.items())
            candidates = sum(guesses, boxes[np.isin(boxes.names, list(known))])
            likely = boxes.xyxy[boxes.scores >= PLAUSIBLE_SCORE]
            possible = np.vstack([likely, proposals.xyxy]) if proposals.moving else likely
            self._choices[number] = _Choice(_choose(example, candidates), possible)

    def admit(self, round_number: int) -> list[Example]:
        """All the examples, with the admitted choices as labels and the other possibilities ignored."""
        chosen = Boxes.joined(choice.chosen for choice in self._choices.values())
        by_class = {name: chosen[chosen.names == name] for name in set(chosen.names)}
        easiest = max((it.scores.mean() for it in by_class.values()), default=0)
        bars = {
            name: _Bar.of(own, ADMITTED[round_number])
            for name, own in by_class.items()
            if round_number or own.scores.mean() >= HARD_CLASS * easiest
        }
        admitted = (self._admit(number, bars) for number in range(len(self._examples)))
        return [it for it in admitted if it.complete or len(it.labels)]

    def _admit(self, number: int, bars: dict[str, _Bar]) -> Example:
        example = self._examples[number]
        if not example.wanted:
            return example
        chosen, possible = self._choices.get(number, (Boxes(), np.empty((0, 4))))
        easy = np.zeros(len(chosen), dtype=bool)
        for name, bar in bars.items():
            easy |= (chosen.names == name) & bar.admits(chosen)
        labels = example.labels + Boxes(chosen.xyxy, chosen.scores.clip(LEAST_WEIGHT), chosen.names)[easy]
        possible = np.vstack([possible, chosen.xyxy[~easy]])
        possible = possible[iou(possible, labels.xyxy).max(axis=1, initial=0) < 0.7]
        unmet = [
            it for it in example.wanted if not (it.fits(chosen.xyxy) & (chosen.names == it.class_name)).any()
        ]
        regions = [it.reach_xyxy for it in unmet if it.region_xyxy]
        # With nothing that limits where its objects are, none of an image is known to be background.
        bounded = self._proposals.get(number, NO_PROPOSALS).moving
        lost = not bounded and (len(regions) < len(unmet) or (not regions and not len(labels)))
        ignored = np.vstack([example.ignore_xyxy, possible, *regions])
        return replace(example, labels=labels, ignore_xyxy=ignored, complete=example.complete and not lost)

    def _compared(self, name: str) -> tuple[list[Floats], list[Floats]]:
        """The proposals' features in some images with a class, and in some without."""
        without = [
            number
            for number, it in enumerate(self._examples)
            if name not in {*it.labels.names, *(one.class_name for one in it.wanted)}
        ]
        lacking = set(without)
        others = without[:: max(len(without) // COMPARED_IMAGES, 1)]
        holding = [it for it in self._queue if it in self._proposals and it not in lacking][:COMPARED_IMAGES]
        return (
            [self._proposals[number].features for number in holding],
            [
                (self._proposals.get(it) or self._proposer.propose(it, np.empty((0, 4)))).features
                for it in others
            ],
        )


def _by_likeness(proposals: Proposals, name: str, holding: list[Floats], without: list[Floats]) -> Boxes:
    def likeness(images: list[Floats]) -> Floats:
        best = [
            (proposals.features @ it.T).max(axis=1, initial=0)
            for it in images
            if it is not proposals.features
        ]
        return np.mean(best or [np.zeros(len(proposals.xyxy))], axis=0)

    scores = (likeness(holding) - likeness(without)).clip(0)
    return Boxes(proposals.xyxy, scores, np.full(len(scores), name, dtype=object))


def _choose(example: Example, candidates: Boxes) -> Boxes:
    """The best candidates, each of which meets a weak label of its own, and is not on a known object."""
    wanted, rows = list(example.wanted), []
    taken = np.vstack([example.labels.xyxy, example.ignore_xyxy])
    for row in np.argsort(-candidates.scores, kind="stable").tolist():
        box = candidates.xyxy[row : row + 1]
        met = (it for it in wanted if it.class_name == candidates.names[row] and it.fits(box)[0])
        shared = inside(box, taken)[0] * area(box) / np.minimum(area(box), area(taken)).clip(1e-9)
        if candidates.scores[row] > 0 and shared.max(initial=0) < SAME_OBJECT and (one := next(met, None)):
            wanted.remove(one)
            rows.append(row)
            taken = np.vstack([taken, box])
    return candidates[np.array(rows, dtype=int)]
