"""The settings of the labeler."""

from pydantic import Field

from atia_core.settings import Settings


class LabelerSettings(Settings):
    store_images: bool = True
    """Keep each frame's image in the dataset. Training and the YOLO export need them."""
    save_every_s: float = Field(default=1.0, ge=0, le=60)
    """Seconds between writes to the dataset, which is the most work that a killed run loses."""
