"""Longer recordings, made of a short one. It needs ffmpeg."""

import csv
import shutil
import subprocess
from pathlib import Path

from scenes import read_rows

from atia_core.recordings import open_recording


def repeated(recording: Path, laps: int, skip: int = 0) -> Path:
    """A fixed camera's folder, over and over. The video is not coded anew, and jumps at each new lap.

    Its last `skip` frames are left out, which makes it another recording.
    """
    if (out := recording.with_name(f"{recording.name}_x{laps}_{skip}")).exists():
        return out
    with open_recording(recording) as opened:
        frames = opened.frame_count
        lap_s = (opened.source.stamp_ns(frames) - opened.source.stamp_ns(0)) / 1e9
    shutil.copytree(recording, out, ignore=shutil.ignore_patterns("video.mp4"))
    loop = ["ffmpeg", "-loglevel", "error", "-stream_loop", laps - 1, "-i", recording / "video.mp4"]
    copy = ["-codec", "copy", "-frames:v", laps * frames - skip, out / "video.mp4"]
    subprocess.run(list(map(str, loop + copy)), check=True)
    for name, column, period in (("ranges.csv", "t", lap_s), ("detections.csv", "frame", frames)):
        if (recording / name).exists():
            rows = [row for row in read_rows(recording / name) if 0 <= float(row[column]) < period]
            with (out / name).open("w", newline="") as file:
                table = csv.DictWriter(file, list(rows[0]))
                table.writeheader()
                for lap in range(laps):
                    table.writerows(
                        {**row, column: f"{float(row[column]) + lap * period:.10g}"} for row in rows
                    )
    return out
