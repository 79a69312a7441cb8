"""The `atia` command, which composes the other packages."""

from pathlib import Path

__version__ = "0.1.0"

SAMPLE = Path(__file__).parent / "sample"
