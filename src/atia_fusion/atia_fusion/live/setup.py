"""The files and choices that the live engine runs with."""

import time

from atia_core.errors import InputError
from atia_core.pseudonyms import Pseudonyms
from atia_core.records import RunNotice, RunState
from atia_core.registry import load_registry
from atia_core.rig import load_rig
from atia_fusion.proposers.base import Proposer
from atia_fusion.proposers.choose import ProposerMaker, choose_proposer
from atia_fusion.provenance import provenance
from atia_fusion.settings import FusionNodeSettings

LONGEST_LEAD_S = 5.0  # There are no early labels while a proposer previews. Longer gains little.


class LiveSetup:
    def __init__(self, settings: FusionNodeSettings) -> None:
        self.settings = settings
        self.cameras = {name: topics.completed(name) for name, topics in settings.cameras.items()}
        self.pseudonyms = Pseudonyms.load(settings.key_file)
        self.registry = load_registry(settings.registry, self.pseudonyms)
        self.rig = load_rig(settings.rig).for_cameras(self.cameras)
        self._provenance = provenance(settings.fusion, self.registry, self.rig if settings.rig else None)
        self._makers: dict[tuple[bool, ...], ProposerMaker | str] = {}

    def make_proposer(self, camera: str, *, fixed: bool) -> Proposer:
        """Cameras share a model, and one that failed to load is not tried again for every frame."""
        topics, fixed = self.cameras[camera], fixed and not self.settings.fusion.model
        case = pictures, detections, _ = bool(topics.image_topic), bool(topics.detections_topic), fixed
        if case not in self._makers:
            try:
                self._makers[case] = choose_proposer(
                    self.settings.fusion,
                    self.registry,
                    has_pictures=pictures,
                    has_detections=detections,
                    fixed_camera=fixed,
                )
            except InputError as error:
                self._makers[case] = str(error)
        if isinstance(maker := self._makers[case], str):
            raise InputError(maker)
        proposer = maker()
        proposer.lead_s = min(proposer.lead_s, LONGEST_LEAD_S)
        return proposer

    def new_run(self, recording: str, camera: str) -> RunNotice:
        source = str(self.settings.bag or time.strftime("live-%Y-%m-%dT%Hh%M"))
        settings = self._provenance | {"live": True, "rig_clock_offset_s": self.rig.clock_offset_s()}
        return RunNotice(recording, camera, source, RunState.RUNNING, -1, settings, {}, {})
