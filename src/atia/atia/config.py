"""The configuration file: one section for each package's settings."""

from pathlib import Path

from atia_core.recordings.settings import RecordingSettings
from atia_core.settings import Settings
from atia_core.yaml_files import load_yaml
from atia_fusion.settings import FusionSettings
from atia_labeler.settings import LabelerSettings


class Config(Settings):
    fusion: FusionSettings = FusionSettings()
    recording: RecordingSettings = RecordingSettings()
    labeler: LabelerSettings = LabelerSettings()
    key_file: Path | None = None
    """The key that turns hardware addresses into pseudonyms. A fleet shares one. Without this setting,
    Atia makes one in ~/.config/atia/key."""


def load_config(path: Path | None) -> Config:
    """Read a configuration file. A relative `key_file` in it starts from the file's folder."""
    if path is None:
        return Config()
    config = load_yaml(path, Config)
    if config.key_file is None:
        return config
    return config.model_copy(update={"key_file": path.parent / config.key_file.expanduser()})
