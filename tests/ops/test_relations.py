import numpy as np
import pytest

from headrace.ops.relations import closure, count_in, distinct, group, join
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
