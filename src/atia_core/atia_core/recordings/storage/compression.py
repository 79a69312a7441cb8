"""Decompression that keeps what precedes a cut or a flaw."""

import bz2
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import lz4.frame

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


def inflate_pieces(codec: str, pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Ends quietly at a flaw: callers know from the content whether all of it is there."""
    decompressor = CODECS[codec]()
    try:
        for piece in pieces:
            while piece:
                yield decompressor.decompress(piece)
                piece = b""
                if decompressor.eof:
                    piece, decompressor = decompressor.unused_data, CODECS[codec]()
    except (zstd.ZstdError, RuntimeError, OSError):  # lz4 raises the second, and bz2 the third.
        return


def inflate(codec: str, data: bytes) -> bytes:
    pieces = (data[start : start + PIECE_BYTES] for start in range(0, len(data), PIECE_BYTES))
    return b"".join(inflate_pieces(codec, pieces))
