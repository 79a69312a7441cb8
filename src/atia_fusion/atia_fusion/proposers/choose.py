"""Picks the proposer that the settings ask for, or that suits the input."""

from collections.abc import Callable
from functools import partial

from atia_core.detectors.loading import library_of, load_detector, load_fastest
from atia_core.errors import InputError
from atia_core.registry import Registry
from atia_fusion.proposers.base import Proposer
from atia_fusion.proposers.model import ModelProposer
from atia_fusion.proposers.stored import StoredProposer
from atia_fusion.settings import FusionSettings

DEFAULT_MODELS = {"ultralytics": "yolo26n.pt", "hub": "facebook/detr-resnet-50"}

ProposerMaker = Callable[[], Proposer]


def proposer_kind(settings: FusionSettings, *, has_detections: bool, fixed_camera: bool) -> str:
    if settings.proposer != "auto":
        return settings.proposer
    if settings.model:
        return library_of(settings.model)
    return "stored" if has_detections else "motion" if fixed_camera else "ultralytics"


def choose_proposer(
    settings: FusionSettings,
    registry: Registry,
    *,
    has_pictures: bool,
    has_detections: bool,
    fixed_camera: bool,
    spare_cores: int = 0,
) -> ProposerMaker:
    """A maker of proposers, to call once for each camera. They share one loaded model.

    That leaves `spare_cores` to work which goes on beside it.
    """
    kind = proposer_kind(settings, has_detections=has_detections, fixed_camera=fixed_camera)
    if settings.model and kind not in DEFAULT_MODELS:
        raise InputError(f"the {kind} proposer runs no model: set either `proposer` or `model`")

    if kind == "radio":
        from atia_fusion.proposers.radio import RadioProposer

        return partial(RadioProposer, registry)
    if kind == "stored":
        if not has_detections:
            raise InputError(
                "the stored proposer needs detections, and the recording has none: "
                "add detections.csv or a vision_msgs/Detection2DArray topic, or leave `proposer` at auto"
            )
        return StoredProposer
    if not has_pictures:
        raise InputError(
            f"the {kind} proposer needs images, and the recording has none: add a video or an image topic, "
            f"or set `proposer` to {'stored' if has_detections else 'radio'}, with no `model`"
        )
    if kind == "motion":
        if not fixed_camera:
            raise InputError(
                "the motion proposer needs a fixed camera, and this one moves: "
                f"run a detector instead, by setting `model` to {DEFAULT_MODELS['ultralytics']}"
            )
        from atia_fusion.proposers.motion import MotionProposer

        return partial(MotionProposer, registry)
    model = settings.model or DEFAULT_MODELS[kind]
    detector = load_fastest(kind, model, spare_cores) if settings.export_model else load_detector(kind, model)
    return partial(ModelProposer, detector)
