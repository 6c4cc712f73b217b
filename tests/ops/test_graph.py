import numpy as np
import pytest

import headrace as hr
from headrace import ops
from headrace.ops import radix


def resident(device, *lists):
    return [device.array(np.array(each, np.int32)) for each in lists]


def test_sources_of_several_bytes_are_grouped_in_order(device, monkeypatch):
    monkeypatch.setattr(radix, "_FEW_ROWS", 1)
    starts, targets = ops.csr_build(300, [299, 43, 256, 299, 0], [5, 4, 3, 2, 1], device=device)
    assert targets.tolist() == [1, 4, 3, 5, 2]
    assert np.repeat(range(300), np.diff(starts)).tolist() == [0, 43, 256, 299, 299]


def test_a_long_path_has_a_level_per_node(device):
    graph = ops.csr_build(41, range(39), range(1, 40), device=device)
    assert ops.bfs_levels(*graph, [0], device=device).tolist() == [*range(40), -1]
    backward = ops.csr_transpose(*graph, device=device)
    assert ops.bfs_levels(*backward, [39], device=device).tolist() == [*reversed(range(40)), -1]


def test_no_sources_reach_nothing(device):
    assert ops.bfs_levels([0, 1, 1], [1], [], device=device).tolist() == [-1, -1]
    assert ops.reachability([0, 1, 1], [1], [], device=device).shape == (2, 0)


@pytest.mark.parametrize(
    ("starts", "targets", "sources", "message"),
    [
        ([], [], [], "`starts` is empty"),
        ([1, 1], [0], [0], "`starts`, row 0"),
        ([0, 2, 1, 2], [0, 0], [0], "`starts`, row 2"),
        ([0, -1, 1], [0], [0], "`starts`, row 1"),
        ([0, 1], [0, 0], [0], "`starts`, row 1"),
        ([0, 3], [0, 0], [0], "`starts`, row 1"),
        ([0, 2], [0, 1], [0], "`targets`, row 1"),
        ([0, 1], [0], [0, -1], "`sources`, row 1"),
    ],
)
def test_a_malformed_resident_graph_is_refused(device, starts, targets, sources, message):
    for search in (ops.bfs_levels, ops.reachability):
        with pytest.raises(hr.InputError, match=message):
            search(*resident(device, starts, targets, sources))


def test_a_bad_resident_edge_is_refused(device):
    with pytest.raises(hr.InputError, match="`sources`, row 1"):
        ops.csr_build(2, *resident(device, [0, 2], [0, 0]))


def test_too_many_nodes_are_refused():
    with pytest.raises(hr.LimitError):
        ops.csr_build(1 << 32, [], [])


def test_repeated_resident_calls_allocate_nothing_and_ignore_what_out_held(device, monkeypatch):
    sources, targets, seeds, levels = resident(device, [1, 0], [2, 1], [1], [7] * 3)
    forward, backward = ((device.empty(4), device.empty(2)) for _ in range(2))
    rows = device.array(np.full((3, 1), 6, np.uint32))
    for call in (
        lambda: ops.csr_build(3, sources, targets, out=forward),
        lambda: ops.csr_transpose(*forward, out=backward),
        lambda: ops.bfs_levels(*forward, seeds, out=levels),
        lambda: ops.reachability(*backward, seeds, out=rows),
    ):
        call()
        with monkeypatch.context() as patch:
            for allocator in ("array", "empty", "zeros"):
                patch.setattr(device, allocator, None)
            call()
    assert levels.numpy().tolist() == [-1, 0, 1]
    assert rows.numpy().tolist() == [[1], [1], [0]]
