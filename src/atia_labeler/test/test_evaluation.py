import json
from dataclasses import replace

import pytest

from atia_core.errors import InputError
from atia_labeler.dataset.reader import open_dataset
from atia_labeler.evaluation.compare import compare, read_truth
from atia_labeler.evaluation.scores import Detection
from atia_labeler.exports.formats import ExportFormat, export_dataset


@pytest.fixture
def score(street, tmp_path):
    def score_against(truth, **options):
        path = truth
        if isinstance(truth, dict | str):
            path = tmp_path / ("truth.json" if isinstance(truth, dict) else "gt.txt")
            path.write_text(json.dumps(truth) if isinstance(truth, dict) else truth)
        with open_dataset(street.folder) as dataset:
            return compare(dataset, read_truth(path, dataset, **options), path)

    return score_against


def coco(*annotations, **image):
    return {
        "images": [{"id": 9, "file_name": "frame_000002.png"} | image],
        "categories": [{"id": 1, "name": "Pedestrian"}, {"id": 2, "name": "car"}, {"id": 3, "name": "dog"}],
        "annotations": [{"image_id": 9, "category_id": kind, "bbox": bbox} for kind, bbox in annotations],
    }


@pytest.mark.parametrize(("name", "pattern"), [("coco", "*.json"), ("mot", "other-*/gt/gt.txt")])
def test_dataset_agrees_with_its_own_export(street, score, tmp_path, name, pattern):
    street.store(street.frames(3))
    street.store(street.frames(5), recording="other", source="other")
    with open_dataset(street.folder) as dataset:
        export_dataset(dataset, ExportFormat(name), tmp_path / "export")
    scores = score(next((tmp_path / "export").glob(pattern)))
    assert scores.frames == {"coco": 8, "mot": 5}[name]
    assert (scores.overall.error, scores.idf1, scores.identity_switches) == (0, 1, 0)


def test_only_the_frames_that_the_truth_covers_are_scored(street, score):
    street.store(street.frames(10))
    ann, ignored, missed, dog = [22, 60, 30, 80], [240, 80, 60, 120], [100, 0, 20, 50], [0, 200, 30, 30]
    scores = score(coco((1, ann), (1, ignored), (1, missed), (3, dog)))
    assert scores.by_class == {
        "person": Detection(objects=3, labels=1, right=1, unmarked=1),
        "car": Detection(objects=0, labels=1, right=0, unmarked=0),
    }
    assert (scores.overall.precision, scores.overall.recall, scores.overall.error) == (0.5, 1 / 3, 0.6)
    assert (scores.frames, scores.objects_left_out, scores.has_identities) == (1, {"dog": 1}, False)
    assert [(band.labels, band.right) for band in scores.bands] == [
        (1, 1),
        (0, 0),
        (0, 0),
        (1, 0),
        (0, 0),
        (1, 1),
    ]


def test_right_box_with_the_wrong_class_is_wrong(street, score):
    street.store(street.frames(3, labels=[street.car]))
    assert score(coco((1, [180, 100, 80, 60]))).overall == Detection(objects=1, labels=1, right=0, unmarked=0)


def test_mot_frames_count_from_1_and_a_broken_track_costs_identity(street, score):
    steps = [replace(street.ann, xyxy=(40 * n, 60, 40 * n + 30, 140), track=1 + (n == 3)) for n in range(4)]
    street.store([street.frame(index, [ann, street.car]) for index, ann in enumerate(steps)])
    scores = score("".join(f"{n + 1},7,{40 * n},60,30,80,1,4.5,2.5,0\n" for n in range(4)))
    assert (scores.overall.error, scores.idf1, scores.identity_switches) == (0, 0.75, 1)
    assert scores.labels_left_out == {"car": 4}


def test_hidden_people_and_distractors_in_mot_truth_are_not_missed(street, score):
    street.store(street.frames(1))
    truth = "1,1,20,60,30,80,1,1,0.9\n1,2,90,0,30,80,1,1,0.1\n1,3,130,0,30,80,0,8,1\n"
    assert score(truth).overall == Detection(objects=1, labels=1, right=1, unmarked=0)


@pytest.mark.parametrize(
    ("truth", "cause"),
    [
        (coco(frame=500), "covers no frame"),
        (coco(file_name="street.png"), "does not say which frame"),
        (coco(width=640, height=480), "size at which they were recorded"),
        (coco((1, [0, 0, -5, 5])), r"annotations\.0\.bbox\.2"),
        (coco((8, [0, 0, 5, 5])), "not listed"),
        (coco() | {"categories": [{"id": 1, "name": "human"}]}, "marks human"),
        ({"annotations": []}, "images"),
        ("0,1,20,60,30,80\n", "line 1: frames must count from 1"),
        ("1,1,20,60,wide,80\n", "line 1: `width`"),
        ("frame,id,left,top,right,bottom\n1,1,20,60,50,140\n", "line 1: not MOT labels"),
        ("", "marks nothing"),
    ],
)
def test_unusable_truth_names_the_file_and_the_cause(street, score, truth, cause):
    street.store(street.frames(3))
    with pytest.raises(InputError, match=rf"(truth\.json|gt\.txt).*{cause}"):
        score(truth)


def test_truth_for_one_of_several_recordings_must_say_which(street, score):
    street.store(street.frames(1))
    street.store(street.frames(1, labels=[]), recording="other", source="yard")
    with pytest.raises(InputError, match="--recording"):
        score("1,1,20,60,30,80\n")
    with pytest.raises(InputError, match="no recording `lane`"):
        score("1,1,20,60,30,80\n", recording="lane")
    assert score("frame,id,x,y,w,h\n1,1,20,60,30,80\n", recording="street").overall.recall == 1
    assert score("1,1,20,60,30,80\n", recording="street").overall.recall == 1
    assert score("0,1,20,60,30,80\n", recording="yard", first_frame=0).overall.recall == 0
