"""A long recording made of a short scene, played forwards and backwards, on which dusk may fall."""

import shutil
from pathlib import Path

import cv2
import numpy as np
from scenes import Scene, read_rows

from atia_core.arrays import Pixels

DEFOCUS = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (11, 11)).astype(np.float32)


def source_frame(index: int, scene: Scene) -> int:
    last = len(scene.frames) - 1
    return last - abs(index % (2 * last) - last)


def darkened(pixels: Pixels) -> Pixels:
    """A curve, a disc and noise, none of which is the gain and the Gaussian with which Atia imitates it."""
    dim = 75 * (cv2.filter2D(pixels, cv2.CV_32F, DEFOCUS / DEFOCUS.sum()).clip(0) / 255) ** 1.3
    return cv2.convertScaleAbs(dim + cv2.randn(np.empty_like(dim), (3,) * 3, (2,) * 3))


def write_recording(scene: Scene, out: Path, length_s: float, dusk_s: float) -> None:
    first, last = scene.frames[0], scene.frames[-1]
    fps, plain = last.index / last.t_s, scene.recording()
    out.mkdir()
    for name in ("camera.yaml", "anchors.csv"):
        shutil.copyfile(plain / name, out / name)
    (out / "poses.csv").write_text("".join((plain / "poses.csv").read_text().splitlines(keepends=True)[:2]))
    size = first.lens.width, first.lens.height
    video = cv2.VideoWriter(str(out / "video.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), fps, size)
    for index in range(round(length_s * fps)):
        pixels = scene.frames[source_frame(index, scene)].picture.pixels()
        video.write(darkened(pixels) if index / fps >= dusk_s else pixels)
    video.release()
    readings = [row for row in read_rows(plain / "ranges.csv") if 0 <= float(row["t"]) < last.t_s]
    timed = sorted(
        (turn * last.t_s + (last.t_s - float(row["t"]) if turn % 2 else float(row["t"])), number)
        for turn in range(int(length_s / last.t_s) + 1)
        for number, row in enumerate(readings)
    )
    columns = ("anchor", "device", "range_m", "rssi_dbm")
    lines = [[f"{t_s:.3f}", *map(readings[number].get, columns)] for t_s, number in timed if t_s < length_s]
    (out / "ranges.csv").write_text("".join(",".join(line) + "\n" for line in [["t", *columns], *lines]))
