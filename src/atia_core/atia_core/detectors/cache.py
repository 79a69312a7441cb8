"""Where models are kept between runs."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """Holds weights, exports, and Ultralytics settings apart from the user's, which may hold an account."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "atia"


def local_weights(model: str) -> Path:
    """The user's own file, or where published weights are downloaded to."""
    path = Path(model).expanduser()
    return path if path.exists() or path.name != model else cache_folder() / "weights" / model
