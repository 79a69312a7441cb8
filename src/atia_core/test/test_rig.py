"""The rig file, and through it every YAML file that people type."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from atia_core.errors import InputError
from atia_core.poses import Pose
from atia_core.rig import Rig, load_rig


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "rig.yaml").write_text(text, encoding="utf-8")
        return load_rig(tmp_path / "rig.yaml")

    return load


def test_names_stay_as_typed_and_numbers_are_decimal(load):
    names = ["12:34:56:12:34:56", "no", "007", "1e3", "2024-01-02"]
    rig = load("\ufeffanchors:\n" + "".join(f"  {name}: {{offset_m: 010}}\n" for name in names))
    assert rig.offsets_m == dict.fromkeys(names, 10.0)


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "cameras:\nanchors:\n#  a: {}\n"])
def test_empty_file_or_section_changes_nothing(load, text):
    assert load(text) == Rig()


def test_anchors_can_share_settings(load):
    rig = load("anchors:\n  a: &a {parent: world, xyz: [1, 2, 3]}\n  b: {<<: *a, xyz: [4, 5, 6]}\n")
    assert (rig.anchors["b"].parent, rig.anchors["b"].xyz) == ("world", (4, 5, 6))


def test_positive_pitch_looks_down(load):
    rig = load("cameras: {front: {parent: world, xyz: [0, 0, 7], rpy_deg: [0, 30, 90]}}")
    right, _, view, place = rig.cameras["front"].pose().matrix()[:3].T
    assert [*right, *view, *place] == pytest.approx([1, 0, 0, 0, 0.75**0.5, -0.5, 0, 0, 7])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("anchors:\n  a: {}\n  a: {}\n", "rig.yaml, line 3: `a` is given twice"),
        ("anchors:\n\ta: {}\n", "indent with spaces"),
        ("anchors: {a: {ofset_m: 1}}", "`anchors.a.ofset_m` is not a known key; did you mean `offset_m`?"),
        ("height_m: 2", "`height_m` does not belong there"),
        ("anchors:\n  a:\n    offset_m: 1,5", "`anchors.a.offset_m` is '1,5'"),
        ("anchors: {a: {offset_m: nan}}", "finite"),
        ("anchors:\n  a:\n    offset_m:1", "a space after the colon"),
        ("anchors: {a: {xyz: [1, 2, 3]}}", "`anchors.a`: give `parent` and `xyz` together"),
        ("anchors: {a: {parent: world, xyz: [1, 2]}}", "`anchors.a.xyz.2` is missing"),
        ("cameras: {a: {parent: world, xyz: [1, 2, 3]}}", "`rpy_deg`"),
        ("cameras: {a: {parent: world, xyz: [1, 2, 3], optical_xyzw: [0, 0, 0, 0]}}", "quaternion"),
        ("cameras: {a: {height_m: 1650}}", "less than or equal to 200"),
    ],
)
def test_slip_is_refused_with_its_key_and_cause(load, text, message):
    with pytest.raises(InputError, match=r"rig\.yaml") as error:
        load(text)
    assert message in str(error.value)


def test_poses_compose_invert_and_interpolate_as_scipy_does():
    rng = np.random.default_rng(0)
    for _ in range(20):
        angles, places = rng.uniform(-3, 3, (2, 2, 3))
        a, b = (Pose.from_rpy(tuple(xyz), *rpy) for xyz, rpy in zip(places, angles, strict=True))
        turns = Rotation.from_euler("xyz", angles)
        assert a.matrix()[:3, :3] == pytest.approx(turns[0].as_matrix())
        assert (a.inverse() @ b).matrix() == pytest.approx(np.linalg.inv(a.matrix()) @ b.matrix())
        assert a.towards(b, 0.3).matrix()[:3, :3] == pytest.approx(Slerp([0, 1], turns)(0.3).as_matrix())
