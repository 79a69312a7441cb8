from collections import Counter

import pytest

from atia_ftm_driver.rota import LONGEST_PAUSE_S, Rota


def turns(peers, at_once, answers, seconds=300):
    """When each was asked, if a request takes 0.4 s."""
    now_s, asked = 0, []
    rota = Rota(peers, lambda: now_s)
    while now_s < seconds:
        for peer in rota.take(at_once):
            asked.append((now_s, peer))
            rota.note(peer, answered=answers(peer, now_s))
        now_s += 0.4
    return asked


@pytest.mark.parametrize(("peers", "at_once"), [(1, 5), (6, 5), (23, 5), (7, 1)])
def test_peers_that_answer_get_equal_turns(peers, at_once):
    counts = Counter(peer for _, peer in turns(range(peers), at_once, lambda *_: True))
    assert len(counts) == peers
    assert max(counts.values()) - min(counts.values()) <= 1


def test_a_hundred_silent_peers_leave_most_turns_to_the_others_and_are_all_tried_again():
    late = [peer for t_s, peer in turns(range(110), 5, lambda peer, _: peer < 10) if t_s > 60]
    assert sum(peer < 10 for peer in late) / len(late) == pytest.approx(0.8, abs=0.01)
    assert len(set(late)) == 110


def test_a_peer_that_comes_back_soon_has_its_full_share():
    times_s = [
        t_s for t_s, peer in turns("ab", 1, lambda peer, t_s: peer == "a" or t_s > 100, 140) if peer == "b"
    ]
    assert sum(t_s < 100 for t_s in times_s) < 18
    assert sum(100 + LONGEST_PAUSE_S + 2 < t_s < 132 for t_s in times_s) == 25
