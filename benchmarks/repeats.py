"""Longer recordings, made of a short one. It needs ffmpeg."""

import csv
import shutil
import subprocess
from pathlib import Path

from scenes import read_rows

from atia_core.recordings import open_recording


def repeated(recording: Path, times: int, out: Path | None = None) -> Path:
    """A fixed camera's folder, over and over. The video is not coded anew, and jumps at each new start.

    Each `out` is a recording of its own to a dataset.
    """
    out = out or recording.with_name(f"{recording.name}_x{times}")
    if out.exists():
        return out
    with open_recording(recording) as opened:
        frames, length_s = (
            opened.frame_count,
            (opened.source.stamp_ns(opened.frame_count) - opened.source.stamp_ns(0)) / 1e9,
        )
    shutil.copytree(recording, out, ignore=shutil.ignore_patterns("video.mp4"))
    loop = ["ffmpeg", "-loglevel", "error", "-stream_loop", str(times - 1), "-i", recording / "video.mp4"]
    subprocess.run([*loop, "-codec", "copy", "-metadata", f"title={out.name}", out / "video.mp4"], check=True)
    for name, column, period in (("ranges.csv", "t", length_s), ("detections.csv", "frame", frames)):
        if (recording / name).exists():
            rows = [row for row in read_rows(recording / name) if 0 <= float(row[column]) < period]
            with (out / name).open("w", newline="") as file:
                table = csv.DictWriter(file, list(rows[0]))
                table.writeheader()
                for lap in range(times):
                    table.writerows(
                        {**row, column: f"{float(row[column]) + lap * period:.10g}"} for row in rows
                    )
    return out
