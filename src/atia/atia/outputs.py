"""Files that a command is about to write."""

from pathlib import Path

from atia_core.errors import InputError


def prepare_output(out: Path, *inputs: Path | None) -> None:
    """Fail before the work, and never at the cost of an input."""
    if out.exists() and not out.is_file():
        raise InputError(f"{out} is not a plain file; name a file to write")
    if out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is one of the inputs; name another file to write")
    out.parent.mkdir(parents=True, exist_ok=True)
