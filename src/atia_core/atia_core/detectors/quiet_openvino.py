"""OpenVINO, imported so that it reports nothing home.

It sends usage statistics on import unless it is stopped, so Atia imports it only from here.
"""

import sys

# OpenVINO and NNCF both do without this package. Only its latest releases have a switch.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

__all__ = ["openvino"]
