"""Live images and bags go through one decoder. It must see what cv_bridge sees."""

import cv2
import numpy as np
import pytest

cv_bridge = pytest.importorskip("cv_bridge", reason="needs a full ROS 2, with cv_bridge")

from sensor_msgs.msg import Image

from atia_core.ros_messages import picture_of

CHANNELS = {"mono8": 1, "rgb8": 3, "bgr8": 3, "rgba8": 4, "bgra8": 4, "yuv422": 2, "yuv422_yuy2": 2}
CHANNELS |= {f"bayer_{pattern}8": 1 for pattern in ("rggb", "bggr", "gbrg", "grbg")}
CHANNELS |= {"mono16": 1, "rgb16": 3, "bgr16": 3}


@pytest.mark.parametrize("padding", [0, 12])
@pytest.mark.parametrize("encoding", CHANNELS)
def test_raw_images(encoding, padding):
    step = 64 * CHANNELS[encoding] * (2 if encoding.endswith("16") else 1) + padding
    data = np.random.default_rng(0).integers(0, 256, 48 * step, np.uint8).tobytes()
    image = Image(width=64, height=48, step=step, encoding=encoding, data=data)
    theirs = cv_bridge.CvBridge().imgmsg_to_cv2(image, "bgr8")
    # From 16 bits, cv_bridge rounds where Atia cuts.
    assert np.abs(picture_of(image).pixels().astype(int) - theirs).max() <= encoding.endswith("16")


@pytest.mark.parametrize("kind", ["jpg", "png"])
def test_compressed_images(kind):
    bridge = cv_bridge.CvBridge()
    pixels = cv2.resize(np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8), (64, 48))
    image = bridge.cv2_to_compressed_imgmsg(pixels, kind)
    assert np.abs(picture_of(image).pixels().astype(int) - bridge.compressed_imgmsg_to_cv2(image)).max() <= 1
