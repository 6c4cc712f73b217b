import numpy as np
import pytest

from headrace.ops.arrays import ranges
from headrace.ops.relations import PairSet, closure, count_in, distinct, group, join
from tests.graphs.samples import joined, random_pairs, reachable


@pytest.mark.parametrize("seed", range(6))
def test_relational_operations_match_plain_python(seed):
    rng = np.random.default_rng(seed)
    pairs, asked = random_pairs(rng, 12, 12, 8 * seed), random_pairs(rng, 12, 12, 20)
    relation, (keys, payload) = joined([pairs], [0], [0]), joined([asked], [0], [0])
    grouped = group(12, *relation)

    assert join(grouped, keys, payload).T.tolist() == [
        [value, extra] for key, extra in asked for each, value in pairs if each == key
    ]
    assert count_in(relation, keys, payload).tolist() == [pairs.count(pair) for pair in asked]
    assert distinct(relation).T.tolist() == [list(pair) for pair in sorted(set(pairs))]
    closed = closure(grouped, keys)
    found = [sorted(each.tolist()) for each in np.split(closed.values, closed.starts[1:])[:-1]]
    assert found == [sorted(reachable(pairs, [key])) for key, _ in asked]


def test_a_pair_set_gives_the_first_row_of_each_new_pair():
    rng, pairs, known = np.random.default_rng(0), PairSet(), set()
    for count in (0, 5, 40, 40):
        first, second = rng.integers(6, size=(2, count), dtype=np.uint32)
        batch = list(zip(first.tolist(), second.tolist(), strict=True))
        assert pairs.holds(first, second).tolist() == [pair in known for pair in batch]
        assert pairs.add(first, second).tolist() == [batch.index(pair) for pair in sorted(set(batch) - known)]
        known.update(batch)


def test_ranges_skip_those_that_are_empty_or_backward():
    numbers, which = ranges(np.array([7, 3, 9, 0], np.uint32), np.array([9, 3, 2, 1], np.uint32))
    assert (numbers.tolist(), which.tolist()) == ([7, 8, 0], [0, 0, 3])
