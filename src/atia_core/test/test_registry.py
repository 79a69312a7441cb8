import pytest

from atia_core.errors import InputError
from atia_core.pseudonyms import Pseudonyms
from atia_core.registry import Carrier, load_registry

PSEUDONYMS = Pseudonyms(bytes(32))
REGISTRY = """
classes:
  Forklift: {height_m: 2.1, width_m: 1.2, length_m: 3.0}
  person: {height_m: 1.3}
devices:
  12:34:56:12:34:56: {name: Ann, class: person, height_m: 1.62}
  de:ca:01:00:00:07: {name: lift 7}
  007: {class: cyclist}
makers:
  DE-CA-01: forklift
"""


@pytest.fixture
def load(tmp_path):
    def load_text(text):
        (tmp_path / "registry.yaml").write_text(text)
        return load_registry(tmp_path / "registry.yaml", PSEUDONYMS)

    return load_text


@pytest.mark.parametrize(
    ("device", "carrier"),
    [
        ("1234.5612.3456", Carrier("Ann", "person", 1.62)),
        ("phone 12-34-56-12-34-56", Carrier("Ann", "person", 1.62)),
        ("DECA01000007", Carrier("lift 7", "forklift")),
        ("de:ca:01:99:99:99:99:99", Carrier(class_name="forklift")),
        ("007", Carrier(class_name="cyclist")),
        ("de:ca:02:00:00:07", Carrier()),
        ("stranger", Carrier()),
    ],
)
def test_raw_and_concealed_addresses_match_alike(load, device, carrier):
    registry = load(REGISTRY)
    assert registry.carrier(device) == carrier
    assert registry.carrier(PSEUDONYMS.conceal(device)) == carrier


def test_classes_are_added_and_built_in_ones_changed_in_part(load):
    classes = load(REGISTRY).classes
    assert list(classes) == ["person", "cyclist", "car", "forklift"]
    assert (classes["person"].height_m, classes["person"].top_speed_mps) == (1.3, 5)


def test_device_can_be_listed_by_the_pseudonym_that_labels_show(load):
    registry = load(f"devices: {{{PSEUDONYMS.conceal('00:1b:63:04:45:e6')}: {{name: Bo}}}}")
    assert registry.carrier("00:1b:63:04:45:e6").name == "Bo"


def test_address_given_as_a_name_is_concealed(load):
    registry = load("devices: {tag1: {name: '00:1b:63:04:45:e6'}}")
    assert registry.carrier("tag1").name == PSEUDONYMS.conceal("00:1b:63:04:45:e6")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("devices: {a: {class: robot}}", "class `robot` is none of person, cyclist, car"),
        ("devices: {a: {height_m: 175}}", "height_m"),
        ("devices: {a: {name: x}, b: {name: x}}", "two devices are named `x`"),
        ("devices: {001b630445e6: {}, 00-1b-63-04-45-e6: {}}", "listed twice"),
        ("makers: {'00:1b': car}", "first three bytes"),
        ("classes: {robot: {height_m: 1}}", "width_m` is missing"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(load, text, cause):
    with pytest.raises(InputError, match=rf"registry\.yaml.*{cause}"):
        load(text)
