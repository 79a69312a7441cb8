"""The ways in which simulated and predicted ranges may err."""

from typing import Literal

ErrorModelName = Literal["field", "paper"]
