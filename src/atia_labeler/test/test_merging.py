"""Runs that are copied from one dataset into another."""

import re
from dataclasses import replace

from atia_labeler.dataset import scans, schema
from atia_labeler.dataset.frame_writer import FrameWriter
from atia_labeler.dataset.merging import CARRIED, LEFT_BEHIND, copy_frames
from atia_labeler.dataset.reader import open_dataset
from atia_labeler.dataset.writer import write_dataset
from atia_labeler.settings import LabelerSettings

CYCLIST, CAR = 1, 2


def copy(source_folder, street):
    with open_dataset(source_folder) as source, write_dataset(street.folder, street.pseudonyms) as target:
        (run,) = source.runs()
        return copy_frames(
            source, run, target, target.find_run(run.recording, run.camera) or target.add_run(run)
        )


def facts(folder, recording):
    """All that is known of a recording, by names and not by ids."""
    with open_dataset(folder) as dataset:
        (run,), names = (it for it in dataset.runs() if it.recording == recording), [*dataset.classes()]
        rows = dataset.database.execute
        assert not rows("PRAGMA foreign_key_check").fetchall()
        return {
            "frames": [
                repr((it.frame.lens, it.frame.picture.jpeg(), it.ranges, it.unplaced, it.events))
                + repr(
                    [replace(label, track=min(label.track, schema.FIRST_DRAWN_TRACK)) for label in it.labels]
                )
                for it in dataset.final_frames(run)
            ],
            "segments": [
                (it.members.tolist(), it.class_id is not None and names[it.class_id], it.use, it.track)
                for stored in dataset.frames(run)
                for it in scans.segments_of(dataset.database, stored.id)
            ],
            "proposed": [
                (names[number], use)
                for number, use in rows(
                    "SELECT json_extract(proposal, '$[0]'), use FROM labels WHERE proposal NOT NULL"
                )
            ],
            "votes": rows(
                "SELECT reviewer, vote, name, left_px FROM votes JOIN answers ON answers.id = answer_id "
                "JOIN classes ON classes.id = votes.class_id JOIN labels ON labels.id = label_id"
            ).fetchall(),
            "checked": rows("SELECT frame FROM frames WHERE checked").fetchall(),
        }


def test_every_table_is_either_carried_or_knowingly_left():
    tables = re.findall(r"CREATE TABLE (\w+)", schema.TABLES)
    assert sorted(tables) == sorted([*CARRIED, *LEFT_BEHIND, "dataset", "runs", "classes", "lenses"])


def test_answers_and_scans_arrive_in_a_dataset_whose_ids_and_classes_differ(lot, reviewing, street, tmp_path):
    lot.fill(8, scanned=[0, 3])
    with reviewing() as seat:
        seat().confirm(lot.label_id(0), class_id=CYCLIST)
        seat().post("answer", ids=[lot.label_id(3)], verdict="delete")
        seat().post("frames/5/labels", xyxy=[100, 5, 120, 45], class_id=CYCLIST)
        seat().post("frames/7/confirm", ids=[lot.label_id(6), lot.label_id(6, "car")])
        seat().post("vote", id=lot.label_id(2, "car"), class_id=CAR, vote=1)
    street.folder = tmp_path / "depot"
    with street.writer() as depot:
        depot.add_classes(["forklift", "car"])
        depot.database.execute("INSERT INTO answers (reviewer, given_s) VALUES ('bob', 0)")
        street_run = depot.start_run("other", "front", "street", {})
        with FrameWriter(depot, street_run, LabelerSettings()) as frames:
            for final in street.frames(5):
                frames.add(final)
    expected, own = facts(lot.folder, "digest"), facts(street.folder, "other")["frames"]
    assert all(expected.values())
    assert copy(lot.folder, street) == 8
    assert facts(street.folder, "digest") == expected
    assert facts(street.folder, "other")["frames"] == own


def test_a_run_that_has_grown_gives_only_its_new_frames(lot, street, tmp_path):
    street.folder = tmp_path / "depot"
    lot.fill(3, finish=False)
    assert copy(lot.folder, street) == 3
    with lot.writer() as dataset, FrameWriter(dataset, dataset.runs()[0], LabelerSettings()) as frames:
        frames.add(lot.frame(3))
    assert [copy(lot.folder, street) for _ in range(2)] == [1, 0]
    assert facts(street.folder, "digest") == facts(lot.folder, "digest")
