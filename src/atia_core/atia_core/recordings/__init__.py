"""Recordings: bags of ROS 2 and ROS 1, and folders of a video and CSV files."""

from pathlib import Path
from typing import TYPE_CHECKING

from atia_core.errors import InputError
from atia_core.pseudonyms import Pseudonyms
from atia_core.recordings.settings import RecordingSettings

if TYPE_CHECKING:
    from atia_core.recordings.recording import Recording
    from atia_core.rig import Rig

__all__ = ["RecordingSettings", "open_recording", "survey_recording"]


def open_recording(
    path: Path,
    settings: RecordingSettings | None = None,
    rig: "Rig | None" = None,
    pseudonyms: Pseudonyms | None = None,
    uncalibrated: bool = False,
) -> "Recording":
    """A recording that can be labelled. The InputError for one that cannot lists every reason.

    `uncalibrated` lets it lack the places of its anchors and of a fixed camera; see `Placement`.
    """
    recording = survey_recording(path, settings, rig, pseudonyms, uncalibrated)
    if recording.faults:
        recording.close()
        raise InputError("\n".join(recording.faults))
    return recording


def survey_recording(
    path: Path,
    settings: RecordingSettings | None = None,
    rig: "Rig | None" = None,
    pseudonyms: Pseudonyms | None = None,
    uncalibrated: bool = False,
) -> "Recording":
    """Whatever a recording holds, with what stops it from being labelled in its `faults`.

    An anchor's address matches in any spelling. With the user's `pseudonyms`, it matches its pseudonym too.
    """
    # Imported here so that the settings load without OpenCV, and a folder without the bag libraries.
    from atia_core.recordings.folder import Folder, is_recording_folder
    from atia_core.recordings.recording import Recording
    from atia_core.rig import Rig

    settings = settings or RecordingSettings()
    conceal = (pseudonyms or Pseudonyms(b"")).conceal
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if is_recording_folder(path):
        return Recording(Folder(path, settings, conceal), rig or Rig(), uncalibrated)

    from atia_core.recordings.bag import Bag

    return Recording(Bag(path, settings, conceal), rig or Rig(), uncalibrated)
