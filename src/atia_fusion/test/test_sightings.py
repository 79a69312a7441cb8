from collections import Counter

import numpy as np

from atia_core.boxes import Boxes
from atia_core.classes import BUILT_IN_CLASSES
from atia_core.lens import Lens
from atia_fusion.sightings import Sighter, Vocabulary

VOCABULARY = Vocabulary(BUILT_IN_CLASSES)


def sight(*proposals, frames=1):
    names, scores, xyxy = zip(*proposals, strict=True)
    boxes = Boxes(np.array(xyxy, dtype=float), np.array(scores), np.array(names, dtype=object))
    sighter = Sighter(VOCABULARY, Counter())
    return [sighter.sight(boxes, Lens(640, 480, 500, 500, 320, 240), 0.02) for _ in range(frames)][-1]


def names(sightings):
    return [VOCABULARY.names[number] for number in sightings.classes]


def test_a_person_on_a_bicycle_is_one_cyclist():
    found = sight(("person", 0.9, (100, 100, 140, 200)), ("bicycle", 0.8, (80, 150, 160, 230)))
    assert names(found) == ["cyclist"]
    assert found.xyxy.tolist() == [[80, 100, 160, 230]]


def test_a_person_beside_a_parked_bicycle_stays_a_person():
    assert names(sight(("person", 0.9, (100, 100, 140, 200)), ("bicycle", 0.8, (135, 145, 215, 200)))) == [
        "person"
    ]


def test_a_van_that_is_both_car_and_truck_is_one_car():
    assert names(sight(("car", 0.8, (100, 100, 200, 170)), ("truck", 0.7, (102, 98, 201, 171)))) == ["car"]


def test_a_part_is_dropped_and_a_neighbour_is_kept():
    whole, part, neighbour = (100, 100, 140, 200), (105, 100, 138, 140), (115, 100, 155, 200)
    found = sight(("person", 0.9, whole), ("person", 0.2, part), ("person", 0.85, neighbour))
    assert np.allclose(found.xyxy, [whole, neighbour])


def test_a_detector_that_is_sure_of_its_duplicates_is_believed_less():
    whole, part = (100, 100, 140, 200), (105, 100, 138, 140)
    assert sight(("person", 0.9, whole), ("person", 0.2, part), frames=5).inflation == 0
    assert sight(("person", 0.999, whole), ("person", 0.9, part), frames=5).inflation > 3


def test_a_box_past_the_border_is_clipped_and_its_cut_edge_is_known():
    found = sight(("person", 0.9, (600, 100, 660, 200)))
    assert found.xyxy.tolist() == [[600, 100, 640, 200]]
    assert found.cut.tolist() == [[False, False, True, False]]
