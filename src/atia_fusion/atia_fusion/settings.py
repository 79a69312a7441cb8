"""The settings of fusion."""

from typing import Literal

from pydantic import Field

from atia_core.settings import Settings


class FusionSettings(Settings):
    proposer: Literal["auto", "stored", "motion", "ultralytics", "hub", "radio"] = "auto"
    """Where boxes come from. `auto` takes the model if one is named, else the recording's detections,
    else `motion` for a fixed camera, else the default Ultralytics model."""
    model: str | None = None
    """Ultralytics weights by name or path, or a Hugging Face detector as `owner/name` or a folder."""
    lag: float = Field(15.0, ge=0, le=60)
    """Seconds that a frame waits for later evidence before its labels are final."""
    use_radio: bool = True
    """Turn this off to see what the camera achieves alone."""
