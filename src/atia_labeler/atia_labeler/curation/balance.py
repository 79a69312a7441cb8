"""Evens out the classes, half by sampling and half by the weights of the loss."""

from collections import Counter
from collections.abc import Iterable, Sequence

from atia_labeler.examples import Example

MOST_LIFT = 3.0  # By either means. Beyond it, a network learns a rare class's few examples by heart.


def count_classes(examples: Iterable[Example]) -> Counter[str]:
    return Counter(
        name for it in examples for name in (*it.labels.names, *(one.class_name for one in it.wanted))
    )


def class_lifts(counts: Counter[str]) -> dict[str, float]:
    """Both together raise a class by the square root of how much rarer it is than the commonest."""
    return {name: min((max(counts.values()) / count) ** 0.25, MOST_LIFT) for name, count in counts.items()}


def balanced(examples: Sequence[Example]) -> list[Example]:
    """An image is drawn as often as its rarest class needs."""
    lifts = class_lifts(count_classes(examples))
    return [it.preferred(max(map(lifts.__getitem__, count_classes([it])), default=1)) for it in examples]
