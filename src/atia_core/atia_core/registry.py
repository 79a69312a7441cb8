"""What the user knows about devices: their names, classes and sizes."""

from dataclasses import dataclass, field

from atia_core.classes import BUILT_IN_CLASSES, ObjectClass


@dataclass(frozen=True)
class Carrier:
    """What is known of whoever carries a device."""

    name: str | None = None
    class_name: str | None = None
    height_m: float | None = None


@dataclass(frozen=True)
class Registry:
    classes: dict[str, ObjectClass] = field(default_factory=lambda: dict(BUILT_IN_CLASSES))
    carriers: dict[str, Carrier] = field(default_factory=dict)

    def carrier(self, device: str) -> Carrier:
        return self.carriers.get(device, Carrier())
