"""A user's own labels, whichever format they came in."""

from dataclasses import dataclass, field
from typing import NamedTuple
from unicodedata import normalize

from atia_core.classes import BUILT_IN_CLASSES


class TrueObject(NamedTuple):
    class_name: str
    xyxy: tuple[float, float, float, float]
    identity: int | str | None
    scored: bool
    """False for crowds and hidden objects: missing one is no fault, and neither is a label on it."""


@dataclass
class TrueFrame:
    objects: list[TrueObject] = field(default_factory=list)
    size_px: tuple[int, int] | None = None


@dataclass
class Truth:
    frames: dict[tuple[int, int], TrueFrame]
    """By run id and frame index. Only these are scored."""
    classes: set[str]
    """The classes that it marks. It says nothing about any other."""
    numbering: str
    """How its frames were told apart, for the user to check."""


def atia_class(name: str, known: set[str]) -> str:
    """Atia's name for a class that the truth calls `name`."""
    name = normalize("NFC", name).strip().lower()
    synonyms = (own for own, kind in BUILT_IN_CLASSES.items() if name in kind.detected_as)
    return name if name in known else next(synonyms, name)
