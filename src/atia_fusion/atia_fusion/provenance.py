"""What a run records of how its labels were made."""

from pathlib import Path
from typing import Any

from atia_core.digests import digest_of
from atia_core.registry import Registry
from atia_core.rig import Rig
from atia_fusion.settings import FusionSettings


def provenance(settings: FusionSettings, registry: Registry, rig: Rig | None) -> dict[str, Any]:
    """The registry lists people, so it gets only a digest."""
    weights = Path(settings.model or "")
    devices = sorted(registry.carriers.items()), sorted(registry.class_of_maker.items())
    return {
        **settings.model_dump(mode="json"),
        "weights": digest_of([weights.read_bytes()]) if weights.is_file() else None,
        "rig": rig and rig.model_dump(mode="json", exclude_none=True),
        "classes": {name: kind.model_dump(mode="json") for name, kind in registry.classes.items()},
        "registry": digest_of(devices) if any(devices) else None,
    }
