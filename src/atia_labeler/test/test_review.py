"""Review through the server's requests."""

import csv
import threading
from dataclasses import replace

import cv2
import numpy as np
import pytest

from atia_core.errors import InputError
from atia_labeler.dataset.frame_writer import FrameWriter
from atia_labeler.review import loading
from atia_labeler.review.appearance import DINOV2, Source, choose_source, store_looks
from atia_labeler.review.hierarchy import build_hierarchy
from atia_labeler.review.ledger import open_ledger
from atia_labeler.review.pool import Counts
from atia_labeler.review.spot_check import wilson
from atia_labeler.review.telling import telling_regions
from atia_labeler.settings import LabelerSettings

PERSON, CYCLIST, CAR = range(3)


def ids_of(view):
    return [tile["id"] for tile in view["tiles"]]


def review_all(reviewer, truth, subject="labels"):
    """Contracts each mixed group. Returns how many were shown."""
    looks = 0
    while group := reviewer.get("group", subject=subject):
        looks += 1
        while len({truth[it] for it in ids_of(group)}) > 1:
            group = reviewer.post(
                "group/contract", subject=subject, ids=ids_of(group), class_id=group["class_id"]
            )
            looks += 1
        outcome = truth[ids_of(group)[0]]
        verdict = "reject" if outcome is None else "confirm"
        reviewer.post("answer", subject=subject, ids=ids_of(group), verdict=verdict, class_id=outcome)
    return looks


def test_groups_find_the_wrong_labels_in_far_fewer_looks_than_there_are_labels(lot, reviewing):
    lot.fill(200)
    truth = dict(lot.rows("SELECT id, class_id FROM labels"))
    wrong = {lot.label_id(index): None for index in (70, 71, 72)}
    with reviewing() as seat:
        assert review_all(seat(), truth | wrong) < 40
        assert seat().get("state")["progress"]["labels"] == {
            "done": 400,
            "open": 0,
            "waiting": 0,
            "disputed": 0,
        }
    assert lot.rows("SELECT id FROM labels WHERE use = 'ignore'") == [(it,) for it in wrong]
    table = list(csv.DictReader((lot.folder / "labels.csv").open()))
    assert {(it["reviewed"], it["use"], it["confidence"]) for it in table} == {
        ("1", "train", "1.000"),
        ("1", "ignore", "0.950"),
    }


def test_relabelling_some_tracks_teaches_the_class_of_those_that_look_like_them(lot, reviewing):
    """Every car is proposed as a person. Only its shape and its look tell it from one."""
    lot.fill(
        200,
        change=lambda it: replace(it, labels=tuple(replace(one, class_name="person") for one in it.labels)),
    )
    with reviewing() as seat:
        for track, class_id in enumerate([PERSON, CAR] * 3):
            seat().confirm(
                *(it for (it,) in lot.rows("SELECT id FROM labels WHERE track = ?", track)), class_id=class_id
            )
        tracks = dict(lot.rows("SELECT id, track FROM labels"))
        while group := seat().get("group"):
            assert {CAR if tracks[it] % 2 else PERSON for it in ids_of(group)} == {group["class_id"]}
            seat().confirm(*ids_of(group), class_id=group["class_id"])


@pytest.mark.parametrize("count", [1, 2, 9, 700])
def test_every_node_of_the_tree_is_a_slice_and_like_tracks_lie_together(count):
    random = np.random.default_rng(count)
    tracks = np.repeat(np.arange(count), random.integers(1, 30, count))
    order, edges, nodes = build_hierarchy(
        tracks, random.normal(size=(len(tracks), 2)) + 100 * (tracks[:, None] % 2)
    )
    assert sorted(order) == list(range(len(tracks)))
    assert len(set(map(tuple, nodes.T))) == 2 * (len(edges) - 1) - 1
    assert [0, len(edges) - 1] in nodes.T.tolist()
    assert np.count_nonzero(np.diff(tracks[order])) == count - 1
    assert np.count_nonzero(np.diff(tracks[order] % 2)) <= 3


def test_a_group_is_contracted_and_expanded_and_a_dropped_member_comes_back_as_suspect(lot, reviewing):
    lot.fill()
    with reviewing() as seat:
        group = seat().get("group")
        part = seat().post("group/contract", ids=ids_of(group), class_id=group["class_id"])
        assert set() < set(ids_of(part)) < set(ids_of(group))
        more = seat().post("group/expand", ids=ids_of(part), class_id=group["class_id"])
        assert set(ids_of(part)) < set(ids_of(more)) and len(ids_of(more)) == 2 * len(ids_of(part))
        odd, *rest = ids_of(group)
        seat().confirm(*rest, class_id=group["class_id"], dropped=[odd])
        assert seat().get("doubtful")["focus"] == odd


def test_looking_ahead_names_the_next_group_and_changes_nothing(lot, reviewing):
    lot.fill(100)
    with reviewing() as seat:
        group, before = seat().get("group"), seat().get("state")
        following = seat().post("group/following", ids=ids_of(group), class_id=group["class_id"])
        assert seat().get("state") == before
        seat().confirm(*ids_of(group), class_id=group["class_id"])
        assert seat().get("group") == following


def test_two_reviewers_are_shown_different_groups_and_a_skipped_one_comes_last(lot, reviewing):
    lot.fill(20)
    with reviewing() as seat:
        first, second = (set(ids_of(seat(name).get("group"))) for name in ("ann", "bob"))
        assert first.isdisjoint(second)
        seat("bob").confirm(*second)
        seat().post("skip", ids=list(first))
        shown = []
        while group := seat().get("group"):
            shown.append(set(ids_of(group)) <= first)
            seat().confirm(*ids_of(group))
        assert shown == sorted(shown) and shown[-1]


def test_undo_restores_every_row_exactly_even_after_a_restart(lot, reviewing):
    lot.fill(scanned=[0])

    def tables():
        return [
            lot.rows(f"SELECT * FROM {it}") for it in ("labels", "segments", "frames", "votes", "spot_checks")
        ]

    before, label = tables(), lot.label_id(0)
    poles = [it for (it,) in lot.rows("SELECT id FROM segments WHERE label_id IS NULL")]
    answers = [
        ("vote", {"id": label, "class_id": PERSON, "vote": -1}),
        (f"labels/{label}/track/class", {"class_id": CYCLIST}),
        (f"labels/{label + 1}/track/device", {"device": "Ann"}),
        (f"labels/{label}/box", {"xyxy": [1 / 3, 2, 30, 40], "class_id": CAR}),
        ("frames/1/confirm", {"ids": [label, label + 1]}),
        ("frames/1/labels", {"xyxy": [50, 50, 70, 70], "class_id": CAR}),
        ("answer", {"ids": [label, label + 5], "verdict": "delete"}),
        ("frames/1/merge", {"ids": poles}),
        ("spot", {"id": label + 9, "is_right": False}),
    ]
    with reviewing() as seat:
        for path, body in answers:
            seat().post(path, **body)
    with reviewing() as seat:
        assert seat("bob").send("undo").status_code == 409
        assert [seat().post("undo")["can_undo"] for _ in answers] == [True] * 8 + [False]
    assert tables() == before


def test_undo_does_not_overturn_a_later_answer_of_somebody_else(lot, reviewing):
    lot.fill(2)
    with reviewing() as seat:
        seat().confirm(1, 2)
        seat("bob").confirm(1, class_id=CAR)
        assert "somebody else" in seat().send("undo").json()["detail"]
    assert [it.class_name for it in lot.labels(0)] == ["car", "car"]


def test_a_tracks_class_and_device_are_corrected_in_one_step_and_its_boxes_stay_open(lot, reviewing):
    lot.fill()
    with reviewing() as seat:
        car = lot.label_id(3, "car")
        heard = seat().get(f"labels/{car}/evidence")
        assert [it["device"] for it in heard] == ["Ann", "Bob"]
        assert heard[0]["links"] == [{"anchor": "pole", "measured_m": 8.2, "implied_m": 8.0}]
        assert seat().send(f"labels/{car}/track/device", device="00:1b:63:84:45:e6").status_code == 400
        seat().post(f"labels/{car}/track/device", device="Ann")
        assert seat().post(f"labels/{car}/track/class", class_id=CYCLIST)["progress"]["labels"]["open"] == 80
    assert [(it.class_name, it.devices, it.reviewed) for it in lot.labels(19)] == [
        ("person", (), False),
        ("cyclist", ("Ann",), False),
    ]
    assert lot.labels(20)[1].class_name == "car"


def test_a_rejected_box_is_ignored_a_deleted_one_is_gone_and_an_ignore_region_becomes_a_label(lot, reviewing):
    lot.fill(
        2, change=lambda it: replace(it, labels=(*it.labels, replace(it.labels[0], use="ignore", track=9)))
    )
    with reviewing() as seat:
        assert set(ids_of(seat().get("group", subject="ignored"))) <= {3, 6}
        seat().post("answer", ids=[1], verdict="reject")
        seat().post("answer", ids=[2], verdict="delete")
        seat().confirm(3, class_id=seat().post("classes", name=" Forklift ")["class_id"])
    assert [(it.class_name, it.use) for it in lot.labels(0)] == [("person", "ignore"), ("forklift", "train")]


def test_filtering_shows_examples_and_rivals_and_agreement_confirms(lot, reviewing):
    lot.fill(100)
    with reviewing(examples=2) as seat:
        assert seat().get("question") is None
        seat().confirm(*(lot.label_id(index, name) for index in (0, 1, 20, 40) for name in ("person", "car")))
        question = seat().get("question")
        own = question["class_id"]
        assert [it["class_id"] for it in question["tiles"]] == [own, own, own, PERSON + CAR - own]
        assert (
            len({lot.rows("SELECT track FROM labels WHERE id = ?", it)[0] for it in ids_of(question)[1:]})
            == 3
        )
        state = seat().post("vote", id=ids_of(question)[0], class_id=own, vote=1)
        assert state["progress"]["labels"]["done"] == 9


def test_a_disagreement_comes_back_to_another_reviewer_and_is_not_trained_on_meanwhile(lot, reviewing):
    lot.fill()
    with reviewing() as seat:
        seat().confirm(1, 2)
        question = seat().get("question")
        ballot = {"id": ids_of(question)[0], "class_id": question["class_id"]}
        standing = lambda: lot.rows("SELECT use, review FROM labels WHERE id = ?", ballot["id"])[0]  # noqa: E731
        seat().post("vote", **ballot, vote=-1)
        assert ids_of(seat().get("question"))[0] != ballot["id"]
        assert seat("eve").get("doubtful")["focus"] == ballot["id"]
        seat("eve").get("group")
        for name in ("bob", "eve"):
            assert standing() == ("ignore", "disputed")
            again = seat(name).get("question")
            assert (ids_of(again)[0], again["disputed"]) == (ballot["id"], True)
            seat(name).post("vote", **ballot, vote=1)
            seat(name).get("question")
        assert standing() == ("train", "agreed")
        assert seat("bob").send("vote", id=1, class_id=PERSON, vote=-1).status_code == 409


def test_some_agreed_objects_get_a_second_opinion_and_an_unsure_one_another_round(lot, reviewing):
    lot.fill(3)
    with reviewing() as seat:
        seat().confirm(1, 2, 3, 4)
        seat().post("vote", id=5, class_id=PERSON, vote=1)
        assert ids_of(seat("bob").get("question"))[0] == 5
        assert seat("bob").post("vote", id=5, class_id=PERSON, vote=-1)["progress"]["labels"]["disputed"] == 1
        for round_number in (1, 2):
            question = seat().get("question")
            assert (ids_of(question)[0], question["round"]) == (6, round_number)
            seat().post("vote", id=6, class_id=CAR, vote=0)
        assert seat().get("question") is None


def test_the_telling_region_is_where_the_classes_differ():
    def figure(seed, has_hat):
        picture = np.random.default_rng(seed).integers(100, 130, (112, 112, 3), np.uint8)
        cv2.rectangle(picture, (40, 40), (70, 105), (20, 20, 20), -1)
        return cv2.circle(picture, (55, 25), 12, (0, 200, 255), -1) if has_hat else picture

    pictures = [figure(seed, seed < 3) for seed in range(5)]
    for left, top, right, bottom in telling_regions(
        pictures, [(0.3, 0.1, 0.7, 0.95)] * 5, range(1, 3), range(3, 5)
    )[:3]:
        assert left < 55 / 112 < right and top < 25 / 112 < bottom


def test_the_spot_check_is_not_redrawn_by_reloading_and_its_interval_holds_the_truth(lot, reviewing):
    lot.fill(300)
    with reviewing() as seat:
        assert seat().get("spot") == seat().get("spot")
        for _ in range(60):
            drawn = seat().get("spot")["frame"]
            seat().post("spot", id=drawn["focus"], is_right=drawn["index"] < 240)
        estimate = seat().get("spot")["estimate"]
        assert estimate["checked"] == 60 and 0.6 < estimate["low"] < 0.8 < estimate["high"] < 0.95
        seat().post("spot/anew")
        assert seat().get("spot")["estimate"]["checked"] == 0
    assert wilson(100, 100)[2:] == pytest.approx((0.963, 1), abs=1e-3)


def test_a_labeler_writes_and_deletes_while_answers_are_given(lot, reviewing):
    lot.fill(20)
    with reviewing() as seat, lot.writer() as dataset:
        run = dataset.start_run("later", "front", "live", {})
        answering = threading.Thread(target=lambda: [seat().confirm(it) for it in range(1, 21)])
        answering.start()
        with FrameWriter(dataset, run, LabelerSettings(save_every_s=0)) as writer:
            for index in range(30):
                writer.add(lot.frame(index))
        answering.join()
        lot.desk.catch_up()
        assert seat().get("state")["progress"]["labels"] == {
            "done": 20,
            "open": 80,
            "waiting": 0,
            "disputed": 0,
        }
        dataset.delete_frames(run, 30)
        assert set(ids_of(seat().get("group"))) <= set(range(21, 41))
        assert seat().send("answer", ids=[100], verdict="confirm").status_code == 409


def test_a_dataset_larger_than_the_pool_is_reviewed_whole(lot, reviewing, monkeypatch):
    monkeypatch.setattr(loading, "MOST_LABELS", Counts(done=10, open=30))
    lot.fill()
    with reviewing() as seat:
        assert seat().get("state")["progress"]["labels"] == {
            "done": 0,
            "open": 30,
            "waiting": 50,
            "disputed": 0,
        }
        while group := seat().get("group"):
            seat().confirm(*ids_of(group))
            lot.desk.catch_up()
        assert seat().get("state")["progress"]["labels"]["done"] == 80


def test_a_missing_or_damaged_image_spoils_no_other(lot, reviewing):
    lot.fill(3)
    (lot.folder / "images/1/000000.jpg").unlink()
    (lot.folder / "images/1/000001.jpg").write_bytes(b"")
    with reviewing() as seat:
        response = seat().client.get("/api/sheet?id=1&id=3&id=5&id=99", headers=seat().headers)
    tiles = np.split(cv2.imdecode(np.frombuffer(response.content, np.uint8), cv2.IMREAD_GRAYSCALE), 4)
    assert [tile.std() > 5 for tile in tiles] == [False, False, True, False]
    assert tiles[2][50:60, 50:60].max() < 40


def test_a_dataset_with_nothing_to_look_at_or_under_review_already_is_refused(lot, street, reviewing):
    street.store(street.frames(2, pictured=False), recording="blind")
    with pytest.raises(InputError, match="nothing to look at"), reviewing():
        pass
    lot.fill(2)
    with reviewing(), pytest.raises(InputError, match="is running on"), reviewing():
        pass


def looks_apart(lot, source):
    """How much further a person's look is from a car's than from another person's."""
    store_looks(lot.folder, source, list(range(1, 21)))
    looks = np.array(
        [np.frombuffer(it, "<f2") for (it,) in lot.rows("SELECT look FROM looks ORDER BY label_id")], float
    )
    return (
        np.linalg.norm(looks[0] - looks[1::2], axis=1).mean()
        / np.linalg.norm(looks[0] - looks[2::2], axis=1).mean()
    )


def test_looks_tell_classes_apart_without_any_model(lot):
    assert looks_apart(lot.fill(10), Source("plain")) > 1.3
    with open_ledger(lot.folder) as ledger:
        assert loading.load_labels(ledger.database, "plain").unseen.size == 0
        with pytest.raises(InputError, match="no Ultralytics model"):
            choose_source("detector", ledger)


@pytest.mark.alone
def test_looks_come_from_the_detector(lot, learnt):
    with open_ledger(lot.fill(10, settings={"own_model": str(learnt.weights)}).folder) as ledger:
        assert looks_apart(lot, choose_source("detector", ledger)) > 1.3


def test_looks_come_from_dinov2_which_once_it_is_here_needs_no_network(lot, monkeypatch):
    pytest.importorskip("transformers", reason="needs the `hub` extra")
    try:
        assert looks_apart(lot.fill(10), Source("dinov2", DINOV2)) > 1.3
    except InputError as error:
        pytest.skip(f"needs the model: {error}")
    from transformers import Dinov2Model

    load, asked = Dinov2Model.from_pretrained, {}
    monkeypatch.setattr(
        Dinov2Model, "from_pretrained", lambda name, **it: asked.update(it) or load(name, **it)
    )
    assert looks_apart(lot, Source("dinov2", DINOV2, "again")) > 1.3
    assert asked["local_files_only"]
