import configparser
import json
import os
import subprocess
import sys
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from atia_core.errors import InputError
from atia_labeler.dataset.reader import open_dataset
from atia_labeler.exports.formats import ExportFormat, export_dataset

LOAD_IN_ULTRALYTICS = """
import json, sys
from ultralytics.data import YOLODataset
from ultralytics.data.utils import check_det_dataset
from ultralytics.utils import USER_CONFIG_DIR

(USER_CONFIG_DIR / "Arial.ttf").touch()  # Or it would download one.
data = check_det_dataset(sys.argv[1], autodownload=False)
train, val = (YOLODataset(data[part], data=data, imgsz=320, augment=False) for part in ("train", "val"))
first = train.labels[0]
print(json.dumps([data["names"], len(train), len(val), first["cls"].tolist(), first["bboxes"].tolist()]))
"""


@pytest.fixture
def export(street, tmp_path):
    def export_as(name, out=tmp_path / "export"):
        with open_dataset(street.folder) as dataset:
            export_dataset(dataset, ExportFormat(name), out)
        return out

    return export_as


def test_coco_counts_a_detection_on_an_ignore_region_as_neither_right_nor_wrong(street, export):
    street.store(street.frames(3))
    truth = COCO(export("coco") / "annotations.json")

    def ap50(extra_bbox):
        right = [each | {"score": 0.5} for each in truth.anns.values() if not each["iscrowd"]]
        extra = [
            {"image_id": image, "category_id": category, "bbox": extra_bbox, "score": 0.9}
            for image in truth.imgs
            for category in (1, 3)
        ]
        evaluation = COCOeval(truth, truth.loadRes(right + extra), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
        return evaluation.stats[1]

    assert ap50([265, 90, 30, 100]) == pytest.approx(1)
    assert ap50([100, 5, 30, 40]) == pytest.approx(0.5)


def test_coco_images_carry_their_frame_and_recordings_do_not_collide(street, export):
    street.store(street.frames(2))
    street.store(street.frames(2), recording="other")
    out = export("coco")
    truth = COCO(out / "annotations.json")
    assert [image["frame"] for image in truth.imgs.values()] == [0, 1, 0, 1]
    assert {image["file_name"] for image in truth.imgs.values()} == {p.name for p in out.glob("images/*")}
    assert len(list(out.glob("images/*"))) == 4
    assert (truth.anns[1]["bbox"], truth.anns[1]["device"]) == ([20, 60, 30, 80], "Ann")


def test_yolo_paints_ignore_regions_out_but_spares_training_boxes(street, export):
    street.store(street.frames(30))
    image = cv2.imread(str(min(export("yolo").glob("images/train/*"))))
    assert image[170:195, 245:295] == pytest.approx(114, abs=3)
    assert image[105:155, 243:257] == pytest.approx(200, abs=3)  # Where the car overlaps the region.
    assert image[:70] == pytest.approx(200, abs=3)


def test_yolo_validates_on_the_end_of_a_recording_after_a_gap(street, export):
    street.store(street.frames(50))
    out = export("yolo")
    train, val = (sorted(int(p.stem[-6:]) for p in out.glob(f"labels/{part}/*")) for part in ("train", "val"))
    assert (train, val) == (list(range(35)), list(range(40, 50)))


@pytest.mark.skipif(not find_spec("ultralytics"), reason="Ultralytics is not installed (the `train` extra)")
def test_yolo_export_loads_in_ultralytics_after_being_moved(street, export, tmp_path):
    street.store(street.frames(50))
    moved = export("yolo").rename(tmp_path / "moved")
    offline = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": str(tmp_path)}
    command = [sys.executable, "-c", LOAD_IN_ULTRALYTICS, moved / "data.yaml"]
    output = subprocess.check_output(command, env=os.environ | offline, cwd=tmp_path, text=True)
    names, train, val, classes, boxes = json.loads(output.splitlines()[-1])
    assert (names, train, val, classes) == ({"0": "person", "1": "cyclist", "2": "car"}, 35, 10, [[0], [2]])
    assert np.multiply(boxes, (320, 240, 320, 240)) == pytest.approx(
        np.array([[35, 100, 30, 80], [220, 130, 80, 60]]), abs=0.01
    )


def test_mot_counts_frames_from_1_and_does_not_consider_ignore_regions(street, export):
    run = street.store(street.frames(6))
    sequence = export("mot") / run.name
    assert np.loadtxt(sequence / "gt/gt.txt", delimiter=",")[:3].tolist() == [
        [1, 1, 20, 60, 30, 80, 1, 1, 1],
        [1, 2, 180, 100, 80, 60, 1, 3, 1],
        [1, 3, 240, 80, 60, 120, 0, 1, 1],
    ]
    info = configparser.ConfigParser()
    info.read(sequence / "seqinfo.ini")
    assert [info.getint("Sequence", key) for key in ("frameRate", "seqLength", "imWidth")] == [5, 6, 320]
    assert sorted(path.name for path in sequence.glob("img1/*")) == [f"00000{n}.jpg" for n in range(1, 7)]


def test_dataset_without_images_exports_its_labels_but_not_to_yolo(street, export, tmp_path):
    street.store(street.frames(20, pictured=False))
    with pytest.raises(InputError, match="has no images"):
        export("yolo")
    assert not (tmp_path / "export").exists()
    assert len(COCO(export("coco") / "annotations.json").imgs) == 20


def test_one_frame_is_too_little_for_yolo(street, export):
    street.store(street.frames(1))
    with pytest.raises(InputError, match="too short"):
        export("yolo")


def test_export_replaces_an_earlier_one_and_keeps_what_the_user_added(street, export):
    street.store(street.frames(20))
    out = export("yolo")
    (out / "best.pt").write_text("a day of training")
    export("csv")
    assert sorted(path.name for path in out.iterdir()) == [".atia-export", "best.pt", "labels.csv"]

    (out / "data.yaml").write_text("mine")
    with pytest.raises(InputError, match=r"data\.yaml is not from an export"):
        export("yolo")
    assert (out / "data.yaml").read_text() == "mine"
    assert (out / "labels.csv").exists()


def test_export_never_goes_into_another_folder(street, export):
    street.store(street.frames(2))
    with pytest.raises(InputError, match="not an earlier export"):
        export("coco", street.folder)
    assert (street.folder / "images/1/000000.jpg").exists()
