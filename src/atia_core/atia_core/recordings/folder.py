"""A recording folder: a video, a calibration and CSV files."""

from collections.abc import Callable, Generator, Iterator
from pathlib import Path

from atia_core.camera_info import CameraFile, fitted
from atia_core.errors import InputError
from atia_core.limits import MOST_FRAMES
from atia_core.picture import Picture
from atia_core.poses import Pose
from atia_core.recordings.range_log import FIRST_FRAME_NS, RangeLog, stamp_ns_in
from atia_core.recordings.read_ahead import read_ahead
from atia_core.recordings.scan_files import ScanFiles
from atia_core.recordings.source import NS_PER_S, Exposure, Origins, Source, Stream
from atia_core.recordings.video import Video
from atia_core.scans import Scan
from atia_core.tables import Row, read_table
from atia_core.yaml_files import load_yaml

_TABLES = {
    "poses.csv": ("t", "x", "y", "z", "qx", "qy", "qz", "qw"),
    "anchors.csv": ("anchor", "frame", "x", "y", "z"),
    "detections.csv": ("frame", "class", "left", "top", "right", "bottom", "score"),
}
_FILES = ("camera.yaml", "ranges.csv", *_TABLES)
_VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov", ".avi", ".webm", ".m4v", ".ts", ".mts", ".mpg", ".h264", ".mjpeg")


def is_recording_folder(path: Path) -> bool:
    return path.is_dir() and bool(_videos(path) or any(_file(path, name).exists() for name in _FILES))


def _file(folder: Path, name: str) -> Path:
    """Windows takes `Detections.CSV` for the same name, so its users do too."""
    return max((path for path in folder.iterdir() if path.name.lower() == name), default=folder / name)


def _videos(folder: Path) -> list[Path]:
    videos = (path for path in folder.iterdir() if path.suffix.lower() in _VIDEO_SUFFIXES)
    return sorted(path for path in videos if path.name.lower().startswith("video."))


class Folder(Source):
    def _read(self) -> None:
        self.kind = "recording folder"
        self._files = {name: _file(self.path, name) for name in _FILES}
        names = ("ranges.csv", "poses.csv", "anchors.csv", "detections.csv")
        self.origins = Origins(*(str(self._files[name]) for name in names))
        self._video: Video | None = None
        self._fps = 0.0
        self._last_pose_ns = FIRST_FRAME_NS
        self._attempt(self._read_video, self._read_camera)
        # Judging the geometry from half a file would only repeat that file's fault in other words.
        if self._attempt(self._read_poses, self._read_anchors):
            self.camera_frame = "camera"
        self._attempt(self._read_ranges, self._read_detections)
        self._count_frames()
        self._find_scans()
        self.footage = self._video.digest() if self._video else self.timeline.boxes_digest().encode()

    def calibration(self) -> list[object]:
        return [self.lens, self.height_m, self._fps]

    def stamp_ns(self, index: float) -> int:
        return FIRST_FRAME_NS + round(index / self._fps * NS_PER_S)

    def _exposures(self, from_index: int) -> Generator[Exposure, None, None]:
        if self._video is None:
            for index in range(from_index, self.frame_count or 0):
                yield self._exposure(index, index, None)
            return
        expected = reached = from_index
        pictured = (
            (frame, Picture(pixels=frame.pixels).with_jpeg()) for frame in self._video.frames(from_index)
        )
        for frame, picture in read_ahead(pictured):
            self.count("video frames that cannot be decoded", frame.number - expected)
            expected = frame.number + 1
            reached = max(expected, round(frame.periods) + 1)  # Some files promise a duration, not a count.
            yield self._exposure(frame.number, frame.periods, picture)
        self.count("frames that the video promises but lacks", (self.frame_count or 0) - reached)

    def _exposure(self, index: int, periods: float, picture: Picture | None) -> Exposure:
        assert self.lens is not None
        boxes = self.timeline.boxes(index) if self.has_detections else None
        stamp_ns, points = self.stamp_ns(periods), self._scans.points(index) if self._scans else None
        scan = None if points is None else Scan(points, stamp_ns)
        return Exposure(index, stamp_ns, self.lens, picture, boxes, scan)

    def _attempt(self, *readers: Callable[[], None]) -> bool:
        """Runs all, and says whether none met a fault."""
        known = len(self.faults)
        for read in readers:
            with self.noting_faults():
                read()
        return len(self.faults) == known

    def _read_video(self) -> None:
        videos = _videos(self.path)
        if len(videos) > 1:
            raise InputError(f"{self.path}: holds {' and '.join(video.name for video in videos)}; keep one")
        if videos:
            self._video = video = Video(videos[0])
            self.has_pictures = True
            count = video.frame_count or 0
            kind = f"{video.width} x {video.height} video"
            self.streams.append(
                Stream(video.path.name, kind, count, (count - 1) / (video.fps or 1), "images")
            )
        elif not self._files["detections.csv"].exists():
            raise InputError(f"{self.path}: has neither video.mp4 nor detections.csv; add one of them")
        else:
            strays = sum(path.suffix.lower() in _VIDEO_SUFFIXES for path in self.path.iterdir())
            self.count("videos left unused, since only one named video.* is read", strays)

    def _read_camera(self) -> None:
        path = self._files["camera.yaml"]
        if not path.exists():
            raise InputError(f"{path}: missing; it holds the camera's ROS calibration, `fps` and `height_m`")
        camera = load_yaml(path, CameraFile)
        self.camera = camera.camera_name or self.camera
        self.height_m = camera.height_m
        self._fps = camera.fps or (self._video.fps if self._video else 0.0)
        with self.noting_faults(path):
            self.lens = lens = camera.lens(rectified=bool(self.settings.rectified))
            if self._video:
                self.lens = fitted(lens, self._video.width, self._video.height)
                self.count("calibration scaled to the size of the images", self.lens != lens)
        if not self._fps:
            raise InputError(f"{path}: `fps` is missing; give the camera's frames per second")

    def _rows(self, name: str, role: str) -> Iterator[Row]:
        path, columns = self._files[name], _TABLES[name]
        if not path.exists():
            raise InputError(f"{path}: missing; it needs the columns {','.join(columns)}")
        count = 0
        for row in read_table(path, columns):
            count += 1
            yield row
        self.streams.append(Stream(name, "table", count, role=role))

    def _read_poses(self) -> None:
        if not self._files["poses.csv"].exists():  # The rig may place the camera.
            return
        for row in self._rows("poses.csv", "camera poses"):
            try:
                pose = Pose.checked(*map(row.number, _TABLES["poses.csv"][1:]))
            except ValueError as error:
                raise row.error(str(error)) from None
            stamp_ns = stamp_ns_in(row)
            self.tree.add_sample("camera", "world", stamp_ns, pose)
            self._last_pose_ns = max(self._last_pose_ns, stamp_ns)
        if "camera" not in self.tree.links:
            raise InputError(f"{self.origins.poses}: has no rows; a fixed camera needs one")

    def _read_anchors(self) -> None:
        if not self._files["anchors.csv"].exists():  # The rig may place the anchors.
            return
        for row in self._rows("anchors.csv", "anchors"):
            if all(row.optional_number(axis) is None for axis in "xyz"):  # Left for a rig file to place.
                continue
            name, parent = row.text("anchor"), row.text("frame").lower()
            if parent not in ("world", "camera"):
                raise row.error(f"`frame` is {parent!r}, but must be `world` or `camera`")
            pose = Pose((row.number("x"), row.number("y"), row.number("z")))
            earlier = self.tree.links.get(self._anchor_frame(name))
            if earlier and (earlier.parent, earlier.first) != (parent, pose):
                raise row.error(f"anchor {name} already has another position; keep one")
            self.tree.fix(self._anchor_frame(name), parent, pose)

    def _read_ranges(self) -> None:
        log = RangeLog(self._files["ranges.csv"])
        self.timeline.add_readings(log.readings(self._anchor_frame))
        self.streams.append(Stream("ranges.csv", "table", log.readable + log.unreadable, role="ranges"))
        self.count("ranges out of order (sorted and used)", log.out_of_order)
        # Without the line's text: this is stored with the labels, and may hold part of an address.
        self.count(f"unreadable lines in ranges.csv (the first is line {log.first_line})", log.unreadable)

    def _anchor_frame(self, name: str) -> str:
        """Apart from `world` and `camera`, which an anchor may well be called."""
        return f"anchor {self.conceal(name)}"

    def _read_detections(self) -> None:
        if self._files["detections.csv"].exists():
            self.timeline.add_boxes(map(self._box, self._rows("detections.csv", "detections")))
            self.has_detections = True

    def _box(self, row: Row) -> tuple[int, float, float, float, float, float, str]:
        frame, name = row.integer("frame"), row.text("class")
        if not 0 <= frame < 1e9:
            raise row.error(f"`frame` is {frame}, but frames count from 0")
        left, top, right, bottom, score = map(row.number, _TABLES["detections.csv"][2:])
        return frame, score, left, top, right, bottom, self.settings.class_name(name)

    def _find_scans(self) -> None:
        is_wanted = self.settings.lidar_topic != "none"
        self._scans = ScanFiles(_file(self.path, "lidar"), self.problems) if is_wanted else None
        if self._scans:
            self.scan_count = len(self._scans)
            self.streams.append(Stream("lidar/", "float32 points", self.scan_count, role="scans"))

    def _count_frames(self) -> None:
        if not self._fps:
            return
        (last_detected,) = self.timeline.row("SELECT max(exposure) FROM boxes")
        if self._video:
            self.frame_count = self._video.frame_count
            (beyond,) = self.timeline.row("SELECT count(*) FROM boxes WHERE exposure >= ?", self.frame_count)
            self.count("detections in frames beyond the video's end", beyond)
        elif self.has_detections:
            last_posed = round((self._last_pose_ns - FIRST_FRAME_NS) / NS_PER_S * self._fps)
            self.frame_count = max(last_detected or 0, last_posed) + 1
            if self.frame_count > MOST_FRAMES:
                self.faults.append(
                    f"{self.path}: its detections or poses reach frame {self.frame_count - 1:,}, and the "
                    f"limit without a video is {MOST_FRAMES:,}; count frames and seconds from 0, or split it"
                )
        if self._video or self.frame_count:
            # A bare stream does not say how long it is.
            last_ns = self.stamp_ns(self.frame_count - 1) if self.frame_count else 86_400 * NS_PER_S
            self.span_ns = (FIRST_FRAME_NS, last_ns)
