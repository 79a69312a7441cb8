"""Tags, the choice of boxes for them, and the refining of doubtful labels."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from atia_core.boxes import Boxes, iou
from atia_core.errors import InputError
from atia_labeler.curation.balance import count_classes
from atia_labeler.examples import Example, Wanted
from atia_labeler.weak.pacing import ADMITTED, Pacer
from atia_labeler.weak.refining import refine
from atia_labeler.weak.tags import read_tags


def boxes(*rows):
    table = np.array([row[1:] for row in rows], dtype=float)
    return Boxes(table[:, 1:], table[:, 0], np.array([row[0] for row in rows], dtype=object))


def tagged(folder, table):
    for name in ("a.png", "b.png"):
        cv2.imwrite(str(folder / name), np.zeros((20, 30, 3), np.uint8))
    (folder / "tags.csv").write_text(table)
    return read_tags(folder)


def chosen_for(examples, round_number):
    pacer = Pacer(examples)
    pacer.choose(None, (), lambda: True)
    return pacer.admit(round_number)


@pytest.mark.parametrize(
    "table",
    [
        "image,class,count\na.png,person,2\na.png,robot,\nb.png,,\n",
        "Our photos\n\nClass;Count;Image\nRobot;1;a.png\n\nPedestrian;2,0;a.png\nrobot;0;.\\b.png\n",
    ],
)
def test_tags_are_read_however_they_were_saved(tmp_path, table):
    a, b = tagged(tmp_path, table)
    assert (count_classes([a]), b.wanted, b.size) == ({"person": 2, "robot": 1}, (), (30, 20))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("c.png,person,1", "there is no"),
        ("tags.csv,person,1", "not an image"),
        ("b.png,person,-1", "from 0 to"),
        ("b.png,person,1.5", "whole number"),
        ('b.png,"person, car",1', "several tags"),
        ("a.png,person,3", "another count"),
    ],
)
def test_a_bad_tag_is_refused_by_its_line(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"line 3: .*{cause}"):
        tagged(tmp_path, f"image,class,count\na.png,person,2\n{row}\n")


def test_a_phones_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (30, 20)).save(tmp_path / "turned.jpg", exif=exif)
    (example,) = tagged(tmp_path, "image,class\nturned.jpg,person\n")
    assert example.size == example.pixels().shape[1::-1] == (20, 30)


@pytest.fixture
def counted(yard, tmp_path):
    """At least one person is in each image, and in truth there are two."""
    examples, truth = [], []
    for final in yard.frames(60):
        (image := tmp_path / f"{final.frame.index}.jpg").write_bytes(final.frame.picture.jpeg())
        examples.append(Example(image, (160, 128), wanted=(Wanted("person"),)))
        truth.append(np.array([label.xyxy for label in final.labels]))
    return examples, truth


def test_a_count_gets_a_box_and_whoever_it_does_not_count_is_not_background(counted):
    examples, truth = counted
    first, last = chosen_for(examples, 0), chosen_for(examples, len(ADMITTED) - 1)
    assert 20 < sum(len(it.labels) for it in first) < sum(len(it.labels) for it in last) < 60
    for example, true_xyxy in zip(last, truth, strict=True):
        assert (iou(example.labels.xyxy, true_xyxy).max(axis=1) > 0.7).all()
        assert iou(true_xyxy, np.vstack([example.labels.xyxy, example.ignore_xyxy])).max(axis=1).min() > 0.7


def test_a_depth_rules_out_boxes_of_another_size(counted):
    for height_px, found in ((30, True), (90, False)):
        examples = [replace(it, wanted=(Wanted("person", height_px),)) for it in counted[0]]
        assert any(len(it.labels) for it in chosen_for(examples, 0)) == found


def test_in_unrelated_images_a_tag_goes_to_what_only_the_tagged_ones_share(tmp_path):
    random, examples, truth = np.random.default_rng(0), [], []
    for number in range(30):
        pixels = cv2.resize(
            random.integers(60, 200, (3, 4, 3), np.uint8), (384, 288), interpolation=cv2.INTER_CUBIC
        )
        (x, y), (u, v) = (
            random.integers((10, 10), (130, 200)).tolist(),
            random.integers((220, 50), (330, 230)).tolist(),
        )
        cv2.circle(pixels, (u, v), 30, (250, 250, 250), -1)
        if number % 2:
            cv2.rectangle(pixels, (x, y), (x + 40, y + 70), (0, 0, 230), -1)
        cv2.imwrite(str(image := tmp_path / f"{number}.png"), pixels)
        examples.append(Example(image, (384, 288), wanted=(Wanted("robot"),) * (number % 2)))
        truth.append(np.array([[x, y, x + 40, y + 70]]))
    overlaps = [
        iou(it.labels.xyxy, truth[int(it.image.stem)]).max() for it in chosen_for(examples, 0) if it.labels
    ]
    assert len(overlaps) >= 5 and min(overlaps) > 0.6


def test_only_doubtful_labels_take_the_models_boxes(tmp_path):
    labels = boxes(
        ("person", 0.95, 0, 0, 20, 50), ("person", 0.5, 106, 0, 126, 50), ("person", 0.5, 200, 0, 220, 50)
    )
    found = boxes(
        ("person", 0.9, 3, 0, 23, 50),
        ("person", 0.8, 99, 0, 119, 50),
        ("person", 0.8, 101, 0, 121, 50),
        ("car", 0.9, 200, 0, 220, 50),
    )
    result = refine(Example(tmp_path, (320, 240), labels), found)
    assert np.allclose(result.labels.xyxy, [[0, 0, 20, 50], [100, 0, 120, 50]])
    assert result.labels.scores == pytest.approx([0.95, 0.9])
    assert result.ignore_xyxy.tolist() == [[200, 0, 220, 50]]
