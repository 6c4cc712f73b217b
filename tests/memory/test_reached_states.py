import numpy as np
import pytest

from headrace.memory.dependence.carriers.reach import MOST_STATES, reached_states


def check(seed, count=12):
    """Against a plain search of the pairs of a node and a state."""
    rng = np.random.default_rng(seed)
    arcs = np.stack([rng.integers(0, limit, 2 * count, np.uint32) for limit in (count, count, 3)])
    steps = rng.random((3, MOST_STATES, MOST_STATES)) < 0.015
    allowed, starts = (rng.random((count, MOST_STATES)) < share for share in (0.8, 0.03))

    waiting, reached = np.argwhere(allowed & starts).tolist(), allowed & starts
    while waiting:
        node, state = waiting.pop()
        for target, label in arcs[1:, arcs[0] == node].T:
            for following in np.flatnonzero(steps[label, state] & allowed[target] & ~reached[target]):
                reached[target, following] = True
                waiting.append((target, following))
    assert reached_states(arcs, steps, as_bits(allowed), as_bits(starts)).tolist() == as_bits(reached).tolist()


def as_bits(rows):
    return np.array([sum(1 << int(state) for state in np.flatnonzero(row)) for row in rows], np.uint64)


@pytest.mark.parametrize("count", [0, 1, 12, 60])
def test_states_are_those_that_a_plain_search_reaches(count):
    for seed in range(5):
        check(seed, count)
