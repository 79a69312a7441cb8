import pytest

from atia_core.errors import InputError
from atia_core.yaml_files import load_yaml
from atia_ftm_driver.settings import RangingNodeSettings

IW = "kind: iw, interface: wlan9"
MAC = "02:5e:00:00:00:04"


@pytest.fixture
def radio(tmp_path):
    def radio(text):
        (tmp_path / "radios.yaml").write_text(f"radios: {{roof: {{{text}}}}}")
        return load_yaml(tmp_path / "radios.yaml", RangingNodeSettings).radios["roof"]

    return radio


@pytest.mark.parametrize(
    "devices",
    ["{Ann B.: 0090, 1e10: }", "[{Ann B.: 0090}, 1e10]", "[Ann B. = 0090, 1e10]", "'Ann B.=0090, 1e10'"],
)
def test_devices_may_be_listed_in_any_usual_way(radio, devices):
    peers = radio(f"kind: dwm1001, port: p, devices: {devices}").peers
    assert [peer[:2] for peer in peers] == [("Ann B.", "0090"), ("1e10", "1e10")]


def test_the_udp_input_is_on_loopback_by_default(radio):
    assert radio("kind: udp, devices: ann").listen.startswith("127.0.0.1:")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (IW, "list either the `devices`"),
        (f"{IW}, devices: ['{MAC}'], anchors: ['{MAC}']", "list either the `devices`"),
        (f"{IW}, devices: {{ann: '02:5e:00:00:00'}}", "ann needs its hardware address"),
        (f"{IW}, devices: ['02:5e:00:00:00']", "number 1 of the list needs its hardware address"),
        (f"{IW}, devices: {{'{MAC}': ann}}", "put the name first"),
        (f"{IW}, devices: {{ann: '{MAC}', bob: '{MAC.upper()} asap'}}", "listed twice"),
        (f"{IW}, devices: ['{MAC} bw=30']", "`bw` must be 20, 40, 80 or 160"),
        (f"{IW}, devices: ['{MAC}'], options: bw=20 cf=6", "frequency in MHz"),
        (f"{IW}, devices: ['{MAC} bw=80 cf=5180']", "`cf1` must be the middle"),
        (f"{IW}, devices: ['{MAC} bw 20']", "has an option that is none of"),
        (f"kind: iw, interface: --debug, devices: ['{MAC}']", "interface"),
        ('kind: esp32, port: p, devices: {ann: "a\\rrestart"}', "control character"),
        ("kind: esp32, port: p, devices: {ann: Jörg}", "ASCII"),
        ("kind: esp32, port: p, devices: a, frames: 20", "8, 16, 24, 32 or 64"),
        ("kind: dwm1001, port: p, devices: {ann: 90}", "four hexadecimal digits"),
        ("kind: udp, devices: ann, listen: '0.0.0.0:5750'", "needs a shared key"),
        ("kind: udp, devices: ann, listen: '[::]:5750'", "needs a shared key"),
        ("kind: udp, devices: ann, listen: 70000", "a port from 1 to 65535"),
        ("kind: udp, devices: []", "list the `devices`"),
    ],
)
def test_a_mistake_is_named_without_an_address(radio, text, cause):
    with pytest.raises(InputError, match=cause) as error:
        radio(text)
    assert "02:5e" not in str(error.value).lower()
