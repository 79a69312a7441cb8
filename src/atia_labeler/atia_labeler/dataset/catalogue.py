"""Which runs a dataset holds. It is plain data, so that a worker on another machine can consult it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from atia_core.pseudonyms import Pseudonyms
from atia_labeler.dataset.reader import Run


class Catalogue:
    def __init__(self, folder: Path, runs: Iterable[Run], pseudonyms: Pseudonyms) -> None:
        self.folder, self._pseudonyms = folder, pseudonyms
        self._runs = {(run.recording, run.camera, run.draft): run for run in runs}

    def find_run(self, recording: str, camera: str, *, draft: bool = False) -> Run | None:
        return self._runs.get((recording, self._pseudonyms.conceal(camera), draft))

    def changed_settings(self, run: Run, settings: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
        """The value then and now of each setting that differs. One that the run did not know is no change."""
        now = concealed(settings, self._pseudonyms)
        return {name: (then, now[name]) for name, then in run.settings.items() if now.get(name, then) != then}


def concealed(value: Any, pseudonyms: Pseudonyms) -> Any:
    """`value` as JSON gives it back, without hardware addresses."""
    if isinstance(value, Mapping):
        return {concealed(key, pseudonyms): concealed(item, pseudonyms) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [concealed(item, pseudonyms) for item in value]
    return pseudonyms.conceal(value) if isinstance(value, str) else value
