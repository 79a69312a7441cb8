import cv2
import numpy as np
import pytest

from atia_core.errors import InputError
from atia_core.images import decode_compressed, decode_raw

WIDTH, HEIGHT = 16, 8
B, G, R = 40, 120, 220
Y, U, V = 137, 78, 178  # The same colour by BT.601.


def image(*pattern, rows=HEIGHT, samples=WIDTH):
    """Rows that take turns, each repeated across the image."""
    return np.array([np.resize(pattern[row % len(pattern)], samples) for row in range(rows)], np.uint8)


COLOURED = {
    "bgr8": image([B, G, R], samples=3 * WIDTH),
    "8UC3": image([B, G, R], samples=3 * WIDTH),
    "rgb8": image([R, G, B], samples=3 * WIDTH),
    "bgra8": image([B, G, R, 9], samples=4 * WIDTH),
    "rgba8": image([R, G, B, 9], samples=4 * WIDTH),
    "yuv422": image([U, Y, V, Y], samples=2 * WIDTH),
    "uyvy": image([U, Y, V, Y], samples=2 * WIDTH),
    "yuv422_yuy2": image([Y, U, Y, V], samples=2 * WIDTH),
    "yuyv": image([Y, U, Y, V], samples=2 * WIDTH),
    "nv12": np.vstack([image([Y]), image([U, V], rows=HEIGHT // 2)]),
    "nv21": np.vstack([image([Y]), image([V, U], rows=HEIGHT // 2)]),
    "bayer_rggb8": image([R, G], [G, B]),
    "bayer_bggr8": image([B, G], [G, R]),
    "bayer_gbrg8": image([G, B], [R, G]),
    "bayer_grbg8": image([G, R], [B, G]),
}


def decoded(rows, encoding, padding=0, big_endian=False):
    rows = np.pad(rows.view(np.uint8), ((0, 0), (0, padding)), constant_values=255)
    pixels = decode_raw(rows.tobytes(), encoding, WIDTH, HEIGHT, rows.shape[1], big_endian)
    assert (pixels.shape, pixels.dtype, pixels.flags.c_contiguous) == ((HEIGHT, WIDTH, 3), np.uint8, True)
    return pixels.astype(int)


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize("encoding", COLOURED)
def test_every_encoding_gives_the_true_colour(encoding, padding):
    assert np.abs(decoded(COLOURED[encoding], encoding, padding) - (B, G, R)).max() <= 2


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("encoding", ["rgb8", "bgra8", "bayer_grbg8"])
def test_sixteen_bit_colour_in_either_byte_order(encoding, order):
    rows = (COLOURED[encoding].astype(int) * 256 + 7).astype(f"{order}u2")
    assert (decoded(rows, encoding.replace("8", "16"), 1, order == ">") == (B, G, R)).all()


@pytest.mark.parametrize(("encoding", "bits"), [("mono8", 8), ("8UC1", 8), ("mono16", 16), ("16UC1", 12)])
def test_grey_images_use_the_whole_range_whatever_the_sensors_depth(encoding, bits):
    rows = (image([0, 100, 250]).astype(int) << (bits - 8)).astype("u1" if bits == 8 else "<u2")
    assert decoded(rows, encoding)[0, :3].tolist() == [[0] * 3, [100] * 3, [250] * 3]


@pytest.mark.parametrize(
    ("encoding", "width", "size", "cause"),
    [
        ("32FC1", 16, 512, "'32FC1'"),
        ("bgr8", 16, 100, "100 bytes"),
        ("yuyv", 15, 512, "size"),
        ("mono8", 0, 0, "size"),
    ],
)
def test_unusable_raw_image_says_why(encoding, width, size, cause):
    with pytest.raises(InputError, match=cause):
        decode_raw(bytes(size), encoding, width, HEIGHT, 0, False)


def encoded(suffix, pixels):
    return cv2.imencode(suffix, pixels)[1].tobytes()


@pytest.mark.parametrize("name", ["jpeg", "jpg", "", "rgb8; jpeg compressed bgr8"])
def test_cameras_own_jpeg_is_kept_however_its_format_is_spelt(name):
    jpeg = encoded(".jpg", COLOURED["bgr8"].reshape(HEIGHT, WIDTH, 3)) + bytes(50)
    picture = decode_compressed(jpeg, name)
    assert picture.jpeg() == jpeg
    assert np.abs(picture.pixels().astype(int) - (B, G, R)).max() <= 2


def test_png_of_a_bayer_mosaic_or_of_sixteen_bits_becomes_bgr():
    mosaic = decode_compressed(encoded(".png", COLOURED["bayer_rggb8"]), "bayer_rggb8; png compressed mono8")
    assert (mosaic.pixels() == (B, G, R)).all()
    deep = decode_compressed(encoded(".png", np.full((4, 4), 51200, np.uint16)), "mono16; png compressed")
    assert deep.pixels().tolist() == [[[200] * 3] * 4] * 4
    assert deep.jpeg().startswith(b"\xff\xd8")


NOISE_JPEG = encoded(".jpg", np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8))


def test_jpeg_that_lost_bytes_is_refused_quietly_rather_than_painted_grey(capfd):
    for cut in range(0, len(NOISE_JPEG) - 2000, 97):
        for damaged in (NOISE_JPEG[:cut], NOISE_JPEG[: cut + 1] + NOISE_JPEG[cut + 1900 :]):
            with pytest.raises(InputError):
                decode_compressed(damaged, "jpeg")
    assert capfd.readouterr().err == ""


def test_webcams_padding_inside_a_jpeg_is_harmless_and_quiet(capfd):
    picture = decode_compressed(NOISE_JPEG[:-2] + bytes(30) + NOISE_JPEG[-2:], "jpeg")
    assert (picture.pixels() == decode_compressed(NOISE_JPEG, "jpeg").pixels()).all()
    picture.compressed().pixels()
    assert capfd.readouterr().err == ""
