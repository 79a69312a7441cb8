"""The settings of the labeler."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from atia_core.settings import FilePath, Settings


class LabelerSettings(Settings):
    store_images: bool = True
    """Keep each frame's image in the dataset. Training and the YOLO export need them."""
    save_every_s: float = Field(default=1.0, ge=0, le=60)
    """Seconds between writes to the dataset, which is the most work that a killed run loses."""


class RecorderSettings(Settings):
    record_at_start: bool = True
    """Otherwise nothing is stored until the service `atia/start_recording` is called."""
    training_bags: bool = True
    """Also record each run as a ROS 2 bag, in the dataset's `bags` folder."""
    split_s: float = Field(30.0, ge=1, le=3600)
    """The length of each of a training bag's files."""
    budget_gb: float = Field(50.0, gt=0, le=1e6)
    """The most that the dataset's folder may hold, with its bags."""
    keep_free_gb: float = Field(1.0, ge=0, le=1e6)
    """Room on the disk that is left to everything else."""
    when_full: Literal["stop", "delete_oldest"] = "stop"
    """At either limit. `delete_oldest` deletes frames that were recorded live, with their labels and bags."""


class LabelerNodeSettings(Settings):
    labeler: LabelerSettings = LabelerSettings()
    recorder: RecorderSettings = RecorderSettings()
    dataset: FilePath = Path("atia-dataset")
    """The dataset: a new folder, or one to add to."""
    key_file: FilePath | None = None
    """The key that turns hardware addresses into pseudonyms."""
    switch_file: FilePath | None = None
    """Where to note each start and stop, so that a labeler that was stopped stays so when it is restarted."""
    replaying: bool = False
    """Whether a bag is being replayed. The node then fails unless it has stored all of it."""
