"""A dataset's models and frozen sets, and the record of which model is in service."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from atia_core.atomic import flush_to_disk
from atia_core.digests import digest_of_file
from atia_core.errors import InputError
from atia_core.locks import locked
from atia_labeler.curation.curator import Curated
from atia_labeler.curation.holdouts import Holdout
from atia_labeler.dataset.schema import MODELS
from atia_labeler.examples import Example
from atia_labeler.learning.cards import CARD, WEIGHTS, Card, Record, Verdict, now
from atia_labeler.learning.example_files import Examples, StoredExample, pinned

SERVICE = "service.json"
SET = "set.json"


class Event(BaseModel):
    at: datetime = Field(default_factory=now)
    what: Literal["promoted", "forced", "rolled back"]
    model: int | None
    """In service from then on."""


class Service(Record):
    models: list[int] = Field(default_factory=list)
    """The one in service is last, after those that a rollback would return to."""
    history: list[Event] = Field(default_factory=list)


class FrozenSet(Examples):
    holdouts: list[Holdout]
    confirmed: bool = False
    """People have confirmed its labels."""


class Store:
    """Each model and each set is a numbered folder, which appears whole or not at all."""

    def __init__(self, dataset: Path) -> None:
        self.folder = dataset / MODELS

    def numbers(self) -> list[int]:
        return _numbers(self.folder, CARD)

    def path(self, number: int) -> Path:
        return _numbered(self.folder, number)

    def card(self, number: int) -> Card:
        if number not in (numbers := self.numbers()):
            raise InputError(
                f"{self.folder} has no model {number}. It has: {', '.join(map(str, numbers)) or 'none'}."
            )
        return Card.read(self.path(number) / CARD)

    def labels_at_last_round(self) -> int:
        return next(filter(None, (self.card(number).labels_ever for number in reversed(self.numbers()))), 0)

    def service(self) -> Service:
        return Service.read(self.folder / SERVICE) if (self.folder / SERVICE).exists() else Service()

    def in_service(self) -> int | None:
        return next(reversed(self.service().models), None)

    def weights_in_service(self) -> Path | None:
        number = self.in_service()
        return (self.path(number) / WEIGHTS).absolute() if number else None

    def waiting(self) -> int | None:
        """The latest that has passed against the model in service, if it is later than any that served."""
        served = max((it.model or 0 for it in self.service().history), default=0)
        return next((it for it in reversed(self.numbers()) if it > served and self._has_passed(it)), None)

    def current_verdict(self, number: int) -> Verdict | None:
        """None unless it was judged against the model that is in service now."""
        verdict = self.card(number).verdict
        return verdict if verdict and verdict.in_service == self.in_service() else None

    def _has_passed(self, number: int) -> bool:
        return bool((verdict := self.current_verdict(number)) and verdict.passed)

    def standing(self, number: int) -> str:
        verdict, served = self.card(number).verdict, {event.model for event in self.service().history}
        if number in served:
            return "in service" if number == self.in_service() else "was in service"
        if number == self.waiting():
            return "waits to be promoted"
        return "passed, and was overtaken" if verdict and verdict.passed else "refused"

    def promote(self, number: int | None = None, *, force: bool = False) -> int:
        with self._changing_service() as service:
            number = number or self.waiting()
            if not number:
                latest = self.card(self.numbers()[-1]).verdict if self.numbers() else None
                why = f" The latest was refused: {latest.reason}." if latest and not latest.passed else ""
                raise InputError(f"no candidate is waiting.{why}")
            card, weights = self.card(number), self.path(number) / WEIGHTS
            if not weights.exists() or digest_of_file(weights) != card.weights_digest:
                raise InputError(
                    f"{weights} is not the file that was judged. If it is being copied, try again."
                )
            if number == self.in_service():
                raise InputError(f"model {number} is in service already")
            passed = self._has_passed(number)
            if not passed and not force:
                why = (
                    card.verdict.reason
                    if card.verdict and not card.verdict.passed
                    else "it has not been judged"
                )
                raise InputError(f"model {number} is refused: {why}. --force overrules that.")
            service.models.append(number)
            service.history.append(Event(what="promoted" if passed else "forced", model=number))
            return number

    def roll_back(self) -> int | None:
        """Returns the model that is then in service."""
        with self._changing_service() as service:
            if not service.models:
                raise InputError("no model has been promoted, so there is nothing to roll back")
            service.models.pop()
            service.history.append(Event(what="rolled back", model=next(reversed(service.models), None)))
            return service.history[-1].model

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        """A folder to make a model in, for one process at a time. `add` keeps it."""
        with self._lock("round", "another process is training or judging a model for this dataset"):
            draft = self.folder / ".draft"
            shutil.rmtree(draft, ignore_errors=True)
            (draft / "model").mkdir(parents=True)
            try:
                yield draft / "model"
            finally:
                shutil.rmtree(draft)

    def add(self, draft: Path) -> int:
        return _add(draft, self.folder)

    def holdouts(self) -> list[Holdout]:
        return [holdout for number in self.set_numbers() for holdout in self._set(number).holdouts]

    def set_numbers(self) -> list[int]:
        return _numbers(self.folder / "sets", SET)

    def confirmed_sets(self) -> list[int]:
        return [number for number in self.set_numbers() if self._set(number).confirmed]

    def examples(self, number: int) -> list[Example]:
        return [it.example(_numbered(self.folder / "sets", number)) for it in self._set(number).examples]

    def freeze(self, curated: Curated, draft: Path, *, confirmed: bool = False) -> None:
        """Make its validation a set, which never changes and is never trained on."""
        if curated.holdouts:
            folder = draft.with_name("set")
            examples = [StoredExample.of(it, folder) for it in pinned(curated.validation, folder)]
            FrozenSet(examples=examples, holdouts=curated.holdouts, confirmed=confirmed).write(
                folder / SET, None
            )
            _add(folder, self.folder / "sets")

    def revise_sets(self, revised: Callable[[StoredExample, Path], StoredExample | None]) -> int:
        """For erasure only. It is given each example with its image. Returns how many it had removed."""
        removed = 0
        for number in self.set_numbers():
            folder, old = _numbered(self.folder / "sets", number), self._set(number)
            present = (it for it in old.examples if (folder / it.image).exists())
            kept = list(filter(None, (revised(it, folder / it.image) for it in present)))
            if kept != old.examples:
                old.model_copy(update={"examples": kept}).write(folder / SET, None)
            for image in set(folder.glob("*.jpg")) - {folder / it.image for it in kept}:
                image.unlink()
            removed += len(old.examples) - len(kept)
        return removed

    @contextmanager
    def without_rounds(self) -> Iterator[None]:
        """No round starts meanwhile, and none that was killed has left its images."""
        with self.drafting() if self.folder.is_dir() else nullcontext():
            yield

    def _set(self, number: int) -> FrozenSet:
        return FrozenSet.read(_numbered(self.folder / "sets", number) / SET)

    @contextmanager
    def _changing_service(self) -> Iterator[Service]:
        if not self.folder.is_dir():
            raise InputError(f"{self.folder.parent} has no models yet. `atia learn` makes one.")
        with self._lock("service", "another process is changing the model in service"):
            yield (service := self.service())
            service.write(self.folder / SERVICE)

    def _lock(self, name: str, refusal: str) -> AbstractContextManager[None]:
        self.folder.mkdir(exist_ok=True)
        return locked(self.folder / f".{name}.lock", f"{refusal}. Wait for it.")


def in_service_again(number: int | None) -> str:
    return f"{f'Model {number}' if number else 'The configured proposer'} is in service again."


def _numbered(folder: Path, number: int) -> Path:
    return folder / f"{number:04}"


def _numbers(folder: Path, content: str = "") -> list[int]:
    return sorted(
        int(it.name) for it in folder.glob("[0-9]*") if it.name.isdecimal() and (it / content).exists()
    )


def _add(draft: Path, folder: Path) -> int:
    folder.mkdir(exist_ok=True)
    for path in draft.iterdir():
        flush_to_disk(path)
    number = max(_numbers(folder), default=0) + 1
    draft.rename(_numbered(folder, number))
    return number
