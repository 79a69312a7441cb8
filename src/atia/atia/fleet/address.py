"""Which Ray cluster `--ray` means. Ray reads its switches on import, so this comes before that."""

import os
import socket
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from atia_core.errors import InputError

CONNECT_S = 5.0
NEW = "local"


def settle_address(typed: str) -> str:
    """With none typed: what `RAY_ADDRESS` names, the cluster that this machine is in, or a new one."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    address = typed or os.environ.get("RAY_ADDRESS", "")
    if address not in ("", "auto", NEW):
        return _reachable(address)
    if address != NEW:
        note = Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir(), "ray", "ray_current_cluster")
        with suppress(OSError, InputError):  # A cluster that crashed leaves its note behind.
            return _reachable(note.read_text().strip())
    if address == "auto":
        raise InputError("no Ray cluster runs on this machine. Start one with `ray start --head`.")
    # A cluster runs whatever code it is sent. Despite its name, this keeps one on loopback on Linux too.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    return NEW


def _reachable(address: str) -> str:
    """Ray itself would go on trying for many minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        socket.create_connection((parts.hostname, parts.port or 0), CONNECT_S).close()
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Ray cluster answers at {address} ({error}). Start one with `ray start --head`."
        ) from None
    return address
