"""What every kind of bag file offers."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

CUT_SHORT = "bag files cut short (read up to the cut)"
DAMAGED = "damaged stretches of the bag skipped"


class Topic(NamedTuple):
    name: str
    type: str
    """As ROS 2 spells it: `sensor_msgs/msg/Image`."""
    encoding: str
    """`cdr`, `ros1`, or something that is not ROS."""


def ros2_type(name: str) -> str:
    return name.replace("/", "/msg/") if name.count("/") == 1 else name


class Address(NamedTuple):
    """Where a message lies: in the file, or in a compressed chunk of it."""

    offset: int
    size: int
    codec: str = ""
    chunk_offset: int = 0
    chunk_size: int = 0


class Entry(NamedTuple):
    topic: Topic
    log_ns: int
    """When the recorder received it."""
    address: Address


class BagFile(ABC):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.file = path.open("rb")
        self.size = path.stat().st_size
        self.topics: dict[int, Topic] = {}
        self.promised = 0
        """How many messages the file's own index counts. Known, like the damage, after `entries`."""
        self.damage: Counter[str] = Counter()

    @abstractmethod
    def entries(self) -> Iterator[Entry]:
        """Every whole message, without its data."""

    @abstractmethod
    def read(self, address: Address) -> bytes:
        """An address with a smaller size gives the start of the message."""

    def close(self) -> None:
        self.file.close()
