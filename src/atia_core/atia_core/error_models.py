"""The ways in which simulated and predicted ranges may err: by name, or as a file of fitted errors."""

from dataclasses import asdict, replace
from math import sqrt
from pathlib import Path
from typing import Annotated

import yaml
from pydantic import AfterValidator, ValidationInfo

from atia_core.errors import InputError
from atia_core.settings import Settings, beside_the_file
from atia_core.simulation import FIELD, PAPER, RangeErrors
from atia_core.yaml_files import load_yaml

BEACONS = {"s0": 256, "s1": 2048, "s2": 2048, "s3": 5012}
"""To a range, in the configurations of Xiao et al. A range is taken to be their mean."""
MODELS = {"field": FIELD, "paper": PAPER} | {
    name: replace(PAPER, noise_m=PAPER.noise_m * sqrt(BEACONS["s0"] / beacons))
    for name, beacons in BEACONS.items()
}
FILE_SUFFIXES = (".yaml", ".yml")
_CHOICES = f"choose one of {', '.join(MODELS)}, or a YAML file that `atia plan --fit` wrote"


class _ErrorsFile(Settings):
    errors: RangeErrors


def _checked(name: str, info: ValidationInfo) -> str:
    if name.lower().endswith(FILE_SUFFIXES):
        return str(beside_the_file(Path(name), info))
    if name.lower() not in MODELS:
        raise ValueError(_CHOICES)
    return name.lower()


ErrorModelName = Annotated[str, AfterValidator(_checked)]


def error_model(name: str) -> RangeErrors:
    if name.lower().endswith(FILE_SUFFIXES):
        return load_yaml(Path(name), _ErrorsFile).errors
    if name.lower() not in MODELS:
        raise InputError(f"there is no error model `{name}`; {_CHOICES}")
    return MODELS[name.lower()]


def errors_text(errors: RangeErrors) -> str:
    """A file that `error_model` reads."""
    rounded = {name: round(float(value), 3) for name, value in asdict(errors).items()}
    return yaml.safe_dump({"errors": rounded}, sort_keys=False)
