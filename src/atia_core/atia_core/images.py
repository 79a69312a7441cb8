"""The encodings in which cameras publish images, decoded to 8-bit BGR."""

import re
import warnings
from io import BytesIO

import cv2
import numpy as np
import simplejpeg

from atia_core.arrays import Pixels
from atia_core.errors import InputError
from atia_core.limits import MOST_PIXELS, check_image_size
from atia_core.picture import Picture

Buffer = bytes | memoryview

# OpenCV names a Bayer pattern by its second row, and ROS by its first.
_BAYER = {
    "bayer_rggb": cv2.COLOR_BayerBG2BGR,
    "bayer_bggr": cv2.COLOR_BayerRG2BGR,
    "bayer_gbrg": cv2.COLOR_BayerGR2BGR,
    "bayer_grbg": cv2.COLOR_BayerGB2BGR,
}
_LAYOUTS: dict[str, tuple[int, int | None]] = {
    "mono": (1, cv2.COLOR_GRAY2BGR),
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    **{name: (1, conversion) for name, conversion in _BAYER.items()},
}

# Bytes in a sample, samples in a pixel, and the conversion.
_PACKED: dict[str, tuple[int, int, int | None]] = {
    **{f"{name}{8 * size}": (size, *layout) for name, layout in _LAYOUTS.items() for size in (1, 2)},
    **{
        f"{8 * size}uc{_LAYOUTS[name][0]}": (size, *_LAYOUTS[name])
        for name in ("mono", "bgr", "bgra")
        for size in (1, 2)
    },
    **dict.fromkeys(("yuv422", "uyvy"), (1, 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv", "yuy2"), (1, 2, cv2.COLOR_YUV2BGR_YUY2)),
}
_PLANAR = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
# A few bytes before a restart marker or the end. Hundreds mean that the decoder lost its place.
_PADDING = re.compile(r": \d\d? extraneous bytes before marker 0xd\d")
_SENSOR_BITS = (10, 12, 14, 16)


def decode_raw(data: Buffer, encoding: str, width: int, height: int, step: int, big_endian: bool) -> Pixels:
    """The fields of a `sensor_msgs/Image`."""
    check_image_size(width, height)
    name = encoding.lower()
    if name in _PLANAR:
        rows = height * 3 // 2
        stride = step if len(data) >= step * rows else width  # Some drivers give size / height as the step.
        return _converted(_rows(data, rows, width, stride), _PLANAR[name])
    if name not in _PACKED:
        raise InputError(f"the encoding {encoding!r} is not a picture's; publish RGB, mono, YUV or Bayer")
    size, channels, conversion = _PACKED[name]
    if channels == 2 and width % 2:  # OpenCV 4 would read past the end of each row.
        raise InputError("an image has a size that its encoding does not allow")
    samples = _rows(data, height, width * channels * size, step)
    if size == 2:
        samples = _eight_bit(np.ascontiguousarray(samples).view(">u2" if big_endian else "<u2"))
    return _converted(samples.reshape(height, width, channels), conversion)


def decode_compressed(data: Buffer, format_name: str) -> Picture:
    """The fields of a `sensor_msgs/CompressedImage`. Drivers spell the format freely, so the data decides."""
    encoded = bytes(data)
    picture = _jpeg(encoded) if encoded.startswith(b"\xff\xd8") else _other_format(encoded, format_name)
    for name, conversion in _BAYER.items():
        if format_name.startswith(name) and "compressed bgr" not in format_name:
            return Picture(pixels=_converted(picture.pixels()[..., 0], conversion))
    return picture


def _jpeg(encoded: bytes) -> Picture:
    """Not by OpenCV, which paints what is lost grey, complains on the terminal and reports success."""
    try:
        check_image_size(*simplejpeg.decode_jpeg_header(encoded, strict=False)[1::-1])
        try:
            return Picture(pixels=simplejpeg.decode_jpeg(encoded, "BGR"), jpeg=encoded)
        except ValueError as error:
            if not _PADDING.search(str(error)):
                raise
            # Many webcams pad every image. Such bytes are not kept, or each later reader would complain.
            return Picture(pixels=simplejpeg.decode_jpeg(encoded, "BGR", strict=False))
    except (ValueError, KeyError):
        raise InputError("a JPEG image is corrupt or cut short") from None


def _other_format(encoded: bytes, format_name: str) -> Picture:
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    try:
        check_image_size(*_size_by_header(encoded))
        pixels = cv2.imdecode(np.frombuffer(encoded, np.uint8), flags)
    except (cv2.error, OSError, ValueError, ImportError):  # Ultralytics has Pillow try a plug-in for HEIF.
        pixels = None
    if pixels is None or pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"an image in the format {format_name!r} is corrupt, or neither JPEG nor PNG")
    return Picture(pixels=pixels if pixels.dtype == np.uint8 else _eight_bit(pixels))


def _size_by_header(encoded: bytes) -> tuple[int, int]:
    """A few kilobytes of PNG can hold gigabytes of pixels."""
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"):
            return Image.open(BytesIO(encoded)).size
    except Image.DecompressionBombError:
        raise InputError(
            f"an image is far over the limit of {MOST_PIXELS / 1e6:.0f} megapixels; scale it down"
        ) from None


def _rows(data: Buffer, count: int, row_bytes: int, step: int) -> Pixels:
    """Without the padding that aligns each row."""
    step = step or row_bytes
    if not count or not 0 < row_bytes <= step or len(data) < (count - 1) * step + row_bytes:
        raise InputError(f"an image has {len(data)} bytes in steps of {step}, which do not fit its size")
    return np.ndarray((count, row_bytes), np.uint8, data, strides=(step, 1))


def _eight_bit(samples: Pixels) -> Pixels:
    """Sensors of fewer bits fill only the low ones, and would come out black.

    Stretching each image to its own range would flicker, which background subtraction takes for motion.
    """
    brightest = int(samples.max())
    bits = next(bits for bits in _SENSOR_BITS if brightest < 1 << bits)
    return (samples >> (bits - 8)).astype(np.uint8)


def _converted(samples: Pixels, conversion: int | None) -> Pixels:
    try:
        return np.ascontiguousarray(samples) if conversion is None else cv2.cvtColor(samples, conversion)
    except cv2.error:
        raise InputError("an image has a size that its encoding does not allow") from None
