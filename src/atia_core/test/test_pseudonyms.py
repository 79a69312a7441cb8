import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from atia_core.errors import InputError
from atia_core.pseudonyms import PSEUDONYM, Pseudonyms

PSEUDONYMS = Pseudonyms(bytes(32))
PHONE = PSEUDONYMS.conceal("00:1b:63:04:45:e6")


def test_pseudonyms_stay_the_same_from_version_to_version():
    assert PHONE == "anon-nwys-vyxwwphxym"


@pytest.mark.parametrize(
    "spelling",
    [
        "00:1B:63:04:45:E6",
        "0:1b:63:4:45:e6",
        "00-1b-63-04-45-e6",
        "00_1b_63_04_45_e6",
        "00 1B 63 04 45 E6",
        "001b.6304.45e6",
        "001b-6304-45e6",
        "001b63-0445e6",
        "001B630445E6",
        "0x001b630445e6",
    ],
)
def test_every_spelling_of_an_address_has_one_pseudonym(spelling):
    assert PSEUDONYMS.conceal(spelling) == PHONE


def test_eui_64_is_concealed_whole():
    spellings = ("de:ca:01:30:c9:a1:0b:7f", "DECA0130C9A10B7F", "deca.0130.c9a1.0b7f")
    (pseudonym,) = {PSEUDONYMS.conceal(spelling) for spelling in spellings}
    assert PSEUDONYM.fullmatch(pseudonym)


@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("phone {} (Ann)", "00:1b:63:04:45:e6"),
        ("device-{}", "00-1b-63-04-45-e6"),
        ("tag{}", "001B630445E6"),
        ("/logs/{}/day1.bag", "00_1b_63_04_45_e6"),
    ],
)
def test_address_inside_a_longer_name_is_concealed(name, address):
    assert PSEUDONYMS.conceal(name.format(address)) == name.format(PHONE)


@pytest.mark.parametrize("name", ["device001b630445e6", "tag100:1b:63:04:45:e6", "1cafe00-1b-63-04-45-e6x"])
def test_address_that_runs_into_its_name_still_does_not_show(name):
    concealed = PSEUDONYMS.conceal(name)
    assert PSEUDONYM.search(concealed)
    assert "63" not in concealed


@pytest.mark.parametrize(
    "name", ["tag003", "Ann's phone", "deadbeef", "0x1A2B", "2024-01-15-10-30-00.bag", "192.168.10.20", PHONE]
)
def test_chosen_names_and_pseudonyms_stay(name):
    assert PSEUDONYMS.conceal(name) == name


def test_another_key_gives_other_pseudonyms_and_another_fingerprint():
    other = Pseudonyms(bytes([1] * 32))
    assert other.conceal("00:1b:63:04:45:e6") != PHONE
    assert other.fingerprint != PSEUDONYMS.fingerprint


def test_default_key_is_made_once_and_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    with ThreadPoolExecutor(8) as pool:
        fingerprints = set(pool.map(lambda _: Pseudonyms.load().fingerprint, range(16)))
    (key_file,) = (tmp_path / "atia").iterdir()
    assert fingerprints == {Pseudonyms.load(key_file).fingerprint}
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600


def test_mistyped_key_path_does_not_become_a_new_key(tmp_path):
    with pytest.raises(InputError, match=r"flete\.key: cannot read the key"):
        Pseudonyms.load(tmp_path / "flete.key")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("content", [b"", b"abcd", b"hunter2", b"\xff" * 32])
def test_weak_or_damaged_key_is_refused(tmp_path, content):
    (tmp_path / "key").write_bytes(content)
    with pytest.raises(InputError, match="64 hexadecimal digits"):
        Pseudonyms.load(tmp_path / "key")
