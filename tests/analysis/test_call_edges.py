import numpy as np
import pytest

import headrace as hr
from headrace.analysis import merge_call_edges


def bitset(members, node_count):
    words = np.zeros(-(-node_count // 32), np.uint32)
    for member in members:
        words[member // 32] |= np.uint32(1 << member % 32)
    return words


@pytest.mark.parametrize(
    ("direct", "indirect", "points_to", "node_count", "expected"),
    [
        pytest.param({1, 3}, (), {0, 1}, 4, {1, 3}, id="direct only"),
        pytest.param((), {0, 2}, {2, 3}, 4, {2}, id="indirect only"),
        pytest.param({0}, {1, 31}, {31}, 32, {0, 31}, id="both"),
        pytest.param({5, 64}, {31, 32, 99}, {32, 33, 99}, 100, {5, 32, 64, 99}, id="several words"),
        pytest.param({2}, {0, 1, 40}, (), 41, {2}, id="empty points-to"),
        pytest.param((), (), (), 0, (), id="no nodes"),
    ],
)
def test_known_merges(device, direct, indirect, points_to, node_count, expected):
    merged = merge_call_edges(
        *(bitset(each, node_count) for each in (direct, indirect, points_to)), node_count, device=device
    )
    assert merged.dtype == np.uint32
    assert merged.tolist() == bitset(expected, node_count).tolist()


@pytest.mark.parametrize("node_count", [1, 33, 8191, 8224])
def test_random_merges_match_sets(device, node_count):
    rng = np.random.default_rng(node_count)
    direct, indirect, points_to = (set(rng.integers(0, node_count, node_count).tolist()) for _ in range(3))
    merged = merge_call_edges(
        *(bitset(each, node_count) for each in (direct, indirect, points_to)), node_count, device=device
    )
    assert merged.tolist() == bitset(direct | (indirect & points_to), node_count).tolist()


def test_out_may_be_an_input_but_not_overlap_one(device):
    words = np.array([1, 2, 4], np.uint32)
    direct = words[:2]
    with pytest.raises(hr.InputError, match="shares memory"):
        merge_call_edges(direct, [8, 8], [8, 0], 64, out=words[1:], device=device)
    assert merge_call_edges(direct, [8, 8], [8, 0], 64, out=direct, device=device) is direct
    assert words.tolist() == [9, 2, 4]


def test_resident_in_gives_resident_out(device):
    direct, indirect, points_to = (device.array(np.array([word], np.uint32)) for word in (1, 6, 2))
    merged = merge_call_edges(direct, indirect, points_to, 3)
    assert isinstance(merged, hr.Array)
    assert merged.numpy().tolist() == [3]
    assert merge_call_edges(direct, indirect, points_to, 3, out=direct).numpy().tolist() == [3]
    with pytest.raises(hr.InputError, match="`indirect` has bit 2 set"):
        merge_call_edges(direct, indirect, points_to, 2)


@pytest.mark.parametrize(
    ("arguments", "out", "message"),
    [
        (([0], [0, 0], [0], 32), None, "`indirect`.*32 nodes take 1 word"),
        (([0], [0], [1 << 9], 5), None, "`points_to` has bit 9 set"),
        (([-1], [0], [0], 32), None, "`direct` holds int64.*must be uint32"),
        (([0], [0], [0], -1), None, "node_count"),
        (([0], [0], [0], 32), np.zeros(2, np.uint32), "`out`"),
        (([0], [0], [0], 32), np.zeros(1, np.int64), "`out`"),
    ],
)
def test_bad_bitsets_are_refused(arguments, out, message):
    with pytest.raises(hr.InputError, match=message):
        merge_call_edges(*arguments, out=out)
