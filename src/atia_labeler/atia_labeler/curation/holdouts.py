"""Gives part of a run to validation, and keeps what earlier rounds have frozen out of training."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from atia_labeler.curation.sifting import Kept
from atia_labeler.curation.split import Stretches, validation_tracks
from atia_labeler.dataset.reader import Run


class Holdout(NamedTuple):
    """What one run has given to validation. All but `tracks` outlasts its being labelled anew."""

    scene: str
    stretches: list[Stretches]
    last_s: float
    run_id: int
    tracks: list[int]


def hold_out(run: Run, kept: Sequence[Kept], earlier: Sequence[Holdout], seen_s: float) -> Holdout | None:
    """Set each kept frame's verdict. Only frames after `seen_s` may go to validation."""
    # A spell in which the proposer failed is split by itself, or it might be all that is validated on.
    spells = groupby((it for it in kept if it.decision.t_s > seen_s), key=lambda it: it.complete)
    times_s = [[it.decision.t_s for it in spell] for _, spell in spells]
    own = [Stretches.between(spell_s[0], spell_s[-1]) for spell_s in times_s]
    for decision in (it.decision for it in kept):
        frozen = {it.part(decision.t_s) for holdout in earlier for it in holdout.stretches}
        parts = {it.part(decision.t_s) for it in own}
        if "validation" in frozen:
            decision.verdict = "in a frozen set"
        elif "gap" in frozen | parts:
            decision.verdict = "beside validation"
        else:
            decision.verdict = "validation" if "validation" in parts else "train"
    if not own:
        return None
    sides = (_tracks(it for it in kept if it.decision.verdict == part) for part in ("train", "validation"))
    return Holdout(run.name, own, times_s[-1][-1], run.id, sorted(validation_tracks(*sides)))


def _tracks(kept: Iterable[Kept]) -> list[int]:
    return [label.track for it in kept for label in it.stored.labels if label.use == "train"]
