"""Decompression that keeps what precedes a cut or a flaw."""

import bz2
import sys
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from typing import Any

import lz4.frame

from atia_core.limits import check_message_size

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
CODECS: dict[str, Callable[[], Any]] = {
    "zstd": zstd.ZstdDecompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}
PIECE_BYTES = 1 << 16
INFLATED_PIECE_BYTES = 1 << 22  # Even one piece may inflate to gigabytes.


def inflate_pieces(codec: str, pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Ends quietly at a flaw: callers know from the content whether all of it is there."""
    decompressor = CODECS[codec]()
    try:
        for piece in pieces:
            while piece or not decompressor.needs_input:
                yield decompressor.decompress(piece, max_length=INFLATED_PIECE_BYTES)
                piece = b""
                if decompressor.eof:
                    piece, decompressor = decompressor.unused_data, CODECS[codec]()
    except (zstd.ZstdError, RuntimeError, OSError):  # lz4 raises the second, and bz2 the third.
        return


def inflate(codec: str, data: bytes) -> bytes:
    pieces = (data[start : start + PIECE_BYTES] for start in range(0, len(data), PIECE_BYTES))
    inflated = BytesIO()
    for piece in inflate_pieces(codec, pieces):
        inflated.write(piece)
        check_message_size(inflated.tell())
    return inflated.getvalue()
