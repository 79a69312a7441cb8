"""Whose turn it is to be ranged."""

import time
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass

MISSES_UNTIL_SILENT = 3  # One measurement in ten or so fails anyway.
FIRST_PAUSE_S = 1.0
LONGEST_PAUSE_S = 10.0  # So long may someone be back in reach before being ranged again.
SILENT_SHARE = 5  # While others wait, the silent get one turn in so many, however many they are.


@dataclass
class _Standing:
    turn: int = 0
    misses: int = 0
    due_s: float = 0.0

    @property
    def is_silent(self) -> bool:
        return self.misses >= MISSES_UNTIL_SILENT


class Rota:
    """Whoever has waited longest goes first. A silent peer is asked ever more rarely, until it answers."""

    def __init__(self, peers: Iterable[str], clock_s: Callable[[], float] = time.monotonic) -> None:
        self._standings = {peer: _Standing() for peer in peers}
        self._clock_s = clock_s
        self._turn = self._silent_turn = 0

    def take(self, most: int, among: Container[str] | None = None) -> list[str]:
        """It may be nobody's turn."""
        now_s = self._clock_s()
        due = [
            (peer, standing)
            for peer, standing in sorted(self._standings.items(), key=lambda item: item[1].turn)
            if standing.due_s <= now_s and (among is None or peer in among)
        ]
        answering, silent = ([it for it in due if it[1].is_silent == kind] for kind in (False, True))
        taken: list[str] = []
        while len(taken) < most and (answering or silent):
            self._turn += 1
            if silent and (not answering or self._turn - self._silent_turn >= SILENT_SHARE):
                peer, standing = silent.pop(0)
                self._silent_turn = self._turn
            else:
                peer, standing = answering.pop(0)
            standing.turn = self._turn
            taken.append(peer)
        return taken

    def note(self, peer: str, *, answered: bool) -> None:
        standing = self._standings[peer]
        standing.misses = 0 if answered else standing.misses + 1
        doublings = min(standing.misses - MISSES_UNTIL_SILENT, 10)
        pause_s = min(FIRST_PAUSE_S * 2**doublings, LONGEST_PAUSE_S) if standing.is_silent else 0
        standing.due_s = self._clock_s() + pause_s

    def silent(self) -> set[str]:
        return {peer for peer, standing in self._standings.items() if standing.is_silent}
