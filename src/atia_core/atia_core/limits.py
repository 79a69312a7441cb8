"""The most that Atia accepts. Each is well above what rigs produce, and is checked before memory is spent."""

import os
from pathlib import Path

from atia_core.errors import InputError

MOST_PIXELS = 64_000_000  # 8K video has 33 million.
LONGEST_SIDE_PX = 16_384
MOST_FRAMES = (
    10_000_000  # Of a folder without a video, whose length one number can claim: 92 h at 30 frames/s.
)

SPELL_S = 30  # About as long as the engine holds a range. Devices that come and go over a day do not add up.
MOST_DEVICES = 1000
MOST_ANCHORS = 200
MOST_RANGES_HZ = 10_000

MOST_LOCATED_RANGES = 5_000_000  # `atia locate` holds a whole log, at about 1 kB a range.

MOST_MESSAGE_BYTES = 512_000_000  # Also of a compressed chunk, once it is inflated.
MOST_YAML_BYTES = 8_000_000
MOST_YAML_VALUES = 1_000_000  # With each alias written out.
MOST_JSON_BYTES = 500_000_000
LONGEST_LINE = 1_000_000  # Characters, in a table.


def check_image_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS or max(width, height) > LONGEST_SIDE_PX:
        raise InputError(
            f"an image of {width} x {height} is over the limit of {MOST_PIXELS / 1e6:.0f} megapixels, or of "
            f"{LONGEST_SIDE_PX:,} px a side; scale it down"
        )


def check_message_size(size: int) -> None:
    if size > MOST_MESSAGE_BYTES:
        raise InputError(
            f"a message or a chunk of the bag is over the limit of {MOST_MESSAGE_BYTES / 1e6:.0f} MB"
        )


def radio_overload(devices: int, anchors: int, ranges: int) -> str | None:
    """Given how many one spell holds."""
    if devices > MOST_DEVICES:
        return f"over {MOST_DEVICES:,} devices are heard within {SPELL_S} s, which is the limit; range fewer"
    if anchors > MOST_ANCHORS:
        return (
            f"over {MOST_ANCHORS} anchors are heard within {SPELL_S} s, which is the limit; use the nearest"
        )
    if ranges > MOST_RANGES_HZ * SPELL_S:
        return f"over {MOST_RANGES_HZ:,} ranges come each second, which is the limit; lower the rate"
    return None


def read_whole(path: Path, most_bytes: int) -> bytes:
    """For a file that is parsed in one piece. A pipe or a device tells no size, and may never end."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > most_bytes or len(content := file.read(size or most_bytes + 1)) > most_bytes:
            raise InputError(
                f"{path}: over the limit of {most_bytes / 1e6:g} MB for such a file; is it the right one?"
            )
    return content
