"""Keyed stand-ins for hardware addresses, which identify people and so are never stored."""

import hmac
import os
import re
import secrets
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Self

from atia_core.errors import InputError
from atia_core.limits import MOST_YAML_BYTES, read_whole

KEY_BYTES = 32
MAKER_DIGITS = 6  # The IEEE assigns an address's first three bytes to its maker.

# No letter of a pseudonym is a hexadecimal digit, so none can be taken for an address and hashed again.
_LETTERS = str.maketrans("0123456789abcdef", "ghjkmnpqrstvwxyz")
PSEUDONYM = re.compile(r"(?P<maker>anon-[g-z]{4})-[g-z]{10}(?:@(?P<day>\d{4}-\d\d-\d\d|[g-z]{6}))?")

_SPELLINGS = r"""
      X{1,2} (?: :X{1,2} ){5,7}                     # 00:1b:63:84:45:e6, or without leading zeros
    | X{2} (?P<gap>[-_.\ ]) X{2} (?: (?P=gap)X{2} ){4,6}
    | X{4} (?: [-.:]X{4} ){2,3}                     # 001b.6384.45e6
    | X{6} [-:] X{6}
    | (?:0x)? X{12,}
""".replace("X", "[0-9a-f]")
_BAG_DATE = r"(?<=20) \d\d (?:[-_]\d\d){5}"  # As in 2024-01-15-10-30-00.bag.
# A name such as `device-00-1b-...` ends in hexadecimal digits itself, so whole words get the first turn.
_ADDRESSES = [
    re.compile(rf"(?<![0-9a-z]) (?:{_SPELLINGS}) (?![0-9a-z])", re.IGNORECASE | re.VERBOSE),
    re.compile(rf"(?!{_BAG_DATE}) (?:{_SPELLINGS})", re.IGNORECASE | re.VERBOSE),
]


def address_digits(spelling: str) -> str:
    """The hexadecimal digits of an address or of its start, the same for every spelling."""
    groups = re.split(r"[-_.: ]", spelling.lower().removeprefix("0x"))
    return "".join(group.zfill(2) for group in groups)


def default_key_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "atia", "key")


class Pseudonyms:
    """Turns addresses into names like `anon-kqzm-wgtrxhpsjn`, which only the key's holder can link to them.

    The first group stands for the maker, so that rules about makers hold for concealed addresses too.
    One that ends like `@2027-01-02` holds for that day only.
    """

    def __init__(self, key: bytes) -> None:
        self._key = key

    @classmethod
    def load(cls, key_file: Path | None = None) -> Self:
        """Read the key. The default one is made on first use; one that the user names must exist."""
        path = key_file or default_key_file()
        if not key_file and not path.exists():
            _create_key(path)
        remedy = f"Copy the fleet's key there, or make one with `openssl rand -hex {KEY_BYTES}`."
        try:
            key = bytes.fromhex(read_whole(path, MOST_YAML_BYTES).decode("utf-8-sig"))
        except OSError as error:
            raise InputError(f"{path}: cannot read the key: {error.strerror}. {remedy}") from None
        except ValueError:
            key = b""
        if len(key) != KEY_BYTES:
            raise InputError(f"{path}: a key is {2 * KEY_BYTES} hexadecimal digits. {remedy}")
        return cls(key)

    @property
    def fingerprint(self) -> str:
        """Tells keys apart, and gives nothing away."""
        return self.sign("fingerprint")[:16]

    def sign(self, text: str) -> str:
        return _digest(self._key, text)

    def conceal(self, name: str) -> str:
        """`name`, with a pseudonym in place of each hardware address in it."""
        return _conceal(self._key, name)

    def for_the_day(self, name: str, day: str) -> str:
        """A concealed name, with pseudonyms that share nothing with those of any other day."""
        return _for_the_day(self._key, name, day)

    def maker_for_the_day(self, maker: str, day: str) -> str:
        return _maker_for_the_day(self._key, maker, day)

    def matches(self, device: str, names: Iterable[str]) -> list[str]:
        """Those of the concealed `names` that stand for a concealed `device`."""
        if not (own := PSEUDONYM.search(device)):
            return [name for name in names if name.casefold() == device.casefold()]
        return [
            name
            for name in names
            if (other := PSEUDONYM.search(name))
            and self._on(own[0], other["day"]) == self._on(other[0], own["day"])
        ]

    def _on(self, pseudonym: str, day: str | None) -> str:
        return self.for_the_day(pseudonym, day) if day else pseudonym

    def maker(self, prefix: str) -> str:
        """How the pseudonyms of all addresses with this maker's prefix begin."""
        return _maker(self._key, address_digits(prefix))


@lru_cache(maxsize=4096)  # Every reading asks; bounded, because phones keep drawing new addresses.
def _conceal(key: bytes, name: str) -> str:
    def pseudonym(address: re.Match[str]) -> str:
        digits = address_digits(address[0])
        return f"{_maker(key, digits)}-{_digest(key, f'address {digits}')[:10]}"

    for pattern in _ADDRESSES:
        name = pattern.sub(pseudonym, name)
    return name


@lru_cache(maxsize=4096)
def _for_the_day(key: bytes, name: str, day: str) -> str:
    def pseudonym(found: re.Match[str]) -> str:
        own = _digest(key, f"day {day} {found[0]}")[:10]
        return found[0] if found["day"] else f"{_maker_for_the_day(key, found['maker'], day)}-{own}@{day}"

    return PSEUDONYM.sub(pseudonym, name)


def _maker_for_the_day(key: bytes, maker: str, day: str) -> str:
    """A phone's random address has a "maker" all of its own, which would link its days."""
    return "anon-" + _digest(key, f"day {day} {maker}")[:4]


def _maker(key: bytes, digits: str) -> str:
    return "anon-" + _digest(key, f"maker {digits[:MAKER_DIGITS]}")[:4]


@lru_cache(maxsize=64)
def _digest(key: bytes, text: str) -> str:
    return hmac.digest(key, text.encode(), "sha256").hex().translate(_LETTERS)


def _create_key(path: Path) -> None:
    """Link a finished file into place, so that processes which start together all get one whole key."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:  # Only its owner may read it.
        draft.write(secrets.token_hex(KEY_BYTES) + "\n")
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            path.hardlink_to(draft.name)
