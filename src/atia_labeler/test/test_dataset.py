import csv
import hashlib
import math
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from atia_core.errors import InputError
from atia_core.pseudonyms import Pseudonyms
from atia_core.records import Event
from atia_labeler.dataset import schema
from atia_labeler.dataset.labels_csv import write_tables
from atia_labeler.dataset.reader import open_dataset
from atia_labeler.dataset.seam import Seam
from atia_labeler.dataset.tally import tally
from atia_labeler.dataset.writer import write_dataset


def stored(street):
    with open_dataset(street.folder) as dataset:
        return [final for run in dataset.runs() for final in dataset.final_frames(run)]


def csv_rows(street):
    with open_dataset(street.folder) as dataset:
        write_tables(dataset, street.folder)
    with (street.folder / "labels.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_frames_come_back_as_they_went_in(street):
    finals = street.frames(70)
    walking = replace(street.ann, activity="walking", heading_rad=0.5, size_m=(0.3, 0.6, 1.7))
    event, frame = (
        Event("unusual_route", 1, "person", (8, 2.5, 0)),
        replace(finals[3].frame, taken_s=1.7e9, masked=0.5),
    )
    finals[3] = replace(finals[3], frame=frame, labels=(walking,), events=(event,))
    street.store(finals)
    for given, found in zip(finals, stored(street), strict=True):
        assert replace(found, frame=None) == replace(given, frame=None)
        assert found.frame.picture.jpeg() == given.frame.picture.jpeg()
        assert (found.frame.world_from_camera == given.frame.world_from_camera).all()
        plain = {"picture": None, "world_from_camera": None, "map_from_world": None}
        assert replace(found.frame, **plain) == replace(given.frame, **plain)


def test_numpy_scalars_and_unknown_positions_are_stored(street):
    odd = replace(
        street.car, track=np.int64(7), confidence=np.float32(0.5), depth_m=math.nan, filled=np.True_
    )
    street.store([street.frame(0, [odd])])
    (row,) = csv_rows(street)
    assert (row["track"], row["confidence"], row["depth"], row["filled"]) == ("7", "0.500", "", "1")


def test_format_3_is_frozen():
    """Datasets of this format exist. A change needs a new version, and a way to read the old one."""
    digest = hashlib.sha256(" ".join(schema.TABLES.split()).encode()).hexdigest()[:12]
    assert (schema.FORMAT_VERSION, digest) == (3, "efb44cea244f")


def test_newer_format_is_refused(street):
    street.store(street.frames(1))
    with closing(sqlite3.connect(street.folder / schema.DATABASE)) as database:
        database.execute("PRAGMA user_version = 4")
    for opening in (open_dataset(street.folder), street.writer()):
        with pytest.raises(InputError, match=r"format 4.*Upgrade Atia"), opening:
            pass


def test_labels_csv_holds_each_field(street):
    run = street.store(street.frames(2))
    assert csv_rows(street)[3] == {
        "frame": "1", "t": "0.200000", "class": "person",
        "left": "21.00", "top": "60.00", "right": "51.00", "bottom": "140.00",
        "use": "train", "device": "Ann", "x": "8.000", "y": "2.500", "z": "0.000", "depth": "8.000",
        "track": "1", "confidence": "0.960", "activity": "", "speed": "1.20",
        "device_confidence": "0.990", "other_devices": "watch", "filled": "0",
        "recording": run.name, "camera": "front", "image": "images/1/000001.jpg", "heading": "",
        "reviewed": "0",
    }  # fmt: skip


def test_names_stay_text_in_a_spreadsheet_and_negative_numbers_stay_numbers(street):
    street.store([street.frame(0, [replace(street.car, devices=('=SUM(1,"2")', "@home"))])])
    (row,) = csv_rows(street)
    assert (row["device"], row["other_devices"], row["y"]) == ('\'=SUM(1,"2")', "'@home", "-2.250")


def test_class_ids_never_change(street):
    street.store([street.frame(0, [replace(street.car, class_name="robot")])])
    street.store([street.frame(0, [replace(street.car, class_name="forklift")])], recording="other")
    with open_dataset(street.folder) as dataset:
        assert dataset.classes() == {"person": 0, "cyclist": 1, "car": 2, "robot": 3, "forklift": 4}


def test_tally_tells_confirmed_labels_and_devices_never_seen(street):
    run = street.store(street.frames(4))
    with open_dataset(street.folder) as dataset:
        counts = tally(dataset, run)
    assert (counts.train, counts.ignore, counts.confirmed) == ({"person": 4, "car": 4}, 4, 4)
    assert (counts.devices_seen, counts.devices_never_seen) == ({"Ann", "watch"}, {"behind"})


@pytest.mark.parametrize(
    ("name", "content"), [("thesis.tex", b"mine"), (schema.DATABASE, b"not a database, but long enough" * 9)]
)
def test_folder_that_is_not_a_dataset_is_left_alone(street, name, content):
    street.folder.mkdir()
    (street.folder / name).write_bytes(content)
    with pytest.raises(InputError, match="dataset"):
        street.store(street.frames(1))
    assert {path.name: path.read_bytes() for path in street.folder.iterdir()} == {name: content}


def test_images_survive_the_loss_of_their_database(street):
    street.store(street.frames(1))
    (street.folder / schema.DATABASE).write_bytes(b"")
    with pytest.raises(InputError, match="is empty"), street.writer():
        pass
    assert (street.folder / "images/1/000000.jpg").exists()


def test_kill_during_creation_leaves_a_usable_folder(street):
    street.folder.mkdir()
    (street.folder / schema.DATABASE).touch()
    street.store(street.frames(1))
    assert len(stored(street)) == 1


def test_dataset_that_stays_empty_leaves_nothing_behind(street, tmp_path):
    with write_dataset(tmp_path / "new" / "deeper", street.pseudonyms):
        pass
    assert not any(tmp_path.iterdir())


def test_second_writer_is_refused_but_a_reader_is_not(street):
    street.store(street.frames(2))
    with street.writer():
        with pytest.raises(InputError, match="another Atia process"), street.writer():
            pass
        assert len(stored(street)) == 2


def test_another_key_is_refused(street):
    street.store(street.frames(1))
    with pytest.raises(InputError, match="another key"), write_dataset(street.folder, Pseudonyms(b"other")):
        pass


def test_addresses_in_paths_and_settings_are_concealed(street):
    settings = {"rig": {"anchors": {"00:1b:63:04:45:e6": {"frames": ["001b630445e6"]}}}}
    run = street.store(street.frames(1), source="/logs/00-1b-63-04-45-e6.bag", settings=settings)
    assert "0445e6" not in repr(run).replace(":", "").replace("-", "")
    with street.writer() as dataset:
        assert dataset.catalogue().changed_settings(run, settings) == {}


def test_old_labels_stay_until_their_replacement_is_complete(street):
    street.store(street.frames(3))
    street.store(street.frames(2, labels=[street.car]), finish=False)
    assert [len(final.labels) for final in stored(street)] == [3, 3, 3]

    run = street.store(street.frames(3, labels=[street.car]))
    assert [len(final.labels) for final in stored(street)] == [1, 1, 1]
    assert [path.name for path in (street.folder / "images").iterdir()] == [str(run.id)]


def test_no_row_points_at_an_image_that_could_not_be_written(street):
    def finals():
        yield from street.frames(64)
        (street.folder / "images/1/000065.jpg").mkdir(parents=True)
        yield from (street.frame(index) for index in range(64, 70))

    with pytest.raises(OSError, match=r"000065\.jpg"):
        street.store(finals())
    assert [final.frame.index for final in stored(street)] in (list(range(64)), list(range(65)))


def test_tracks_carry_on_across_a_resume_and_new_ones_get_new_numbers(street):
    run = street.store(street.frames(200), finish=False)

    def renumbered(index, tracks, extra=()):
        final = street.frame(index)
        labels = [replace(label, track=track) for label, track in zip(final.labels, tracks, strict=True)]
        return replace(final, labels=(*labels, *extra))

    with street.writer() as dataset:
        seam = Seam(dataset, run)
        assert seam.restart_index == pytest.approx(199 - 30 * 5, abs=1)
        assert seam.join(renumbered(198, (3, 1, 2))) is None
        assert seam.join(renumbered(199, (4, 1, 2))) is None  # The new engine has cut Ann's track.
        joined = seam.join(renumbered(200, (4, 1, 2), [replace(street.car, xyxy=(0, 0, 9, 9), track=3)]))
    assert [label.track for label in joined.labels] == [1, 2, 3, 6]
