"""The filter over constraints that are written out. Functions 0 to `FUNCTIONS - 1` come first among the objects."""

import numpy as np
import pytest

from headrace.analysis.pointers import field_filter
from headrace.analysis.pointers.constraints import (
    COLLAPSED,
    COPIED,
    EMPTY,
    Access,
    Accesses,
    Callees,
    Constraints,
    Sites,
)
from headrace.analysis.pointers.solver import solve
from headrace.ops.arrays import NONE
from headrace.ops.relations import Multimap

FUNCTIONS = 3
HEAP, OTHER_HEAP, PLAIN = range(FUNCTIONS, FUNCTIONS + 3)
CARRIED, CALLED = PLAIN + 1, PLAIN + 2
"""Node `o` points to object `o`, and these two are spare."""
OPEN, CLOSE, CLOSE_OF_ANOTHER, FAR = 0x1_0000, 0x1_0008, 0x2_0008, 0x3_0020


def words(values):
    return np.array(values, np.uint32)


def store(pointer, value, field):
    return Access.STORE, pointer, value, field


def load(pointer, field, into=CALLED):
    return Access.LOAD, pointer, into, field


def called(device, *rows):
    """What a call of `CALLED` reaches, before and after the filter. Every access is at offset 0."""
    kind, pointer, other, field = np.ascontiguousarray(words(rows).T)
    lacking = words([NONE] * FUNCTIONS)
    no_parameters = Multimap(words([0] * (FUNCTIONS + 1)), words([]))
    constraints = Constraints(
        CALLED + 1,
        np.array([COLLAPSED | EMPTY] * FUNCTIONS + [COLLAPSED, COLLAPSED, 0], np.uint8),
        words([range(PLAIN + 1)] * 2),
        words([[], []]),
        Accesses(kind, pointer, other, *np.zeros((3, len(rows)), np.uint32), field),
        Sites(words([CALLED]), lacking[:1], Multimap(words([0, 0]), words([])), lacking[:1], lacking[:1]),
        Callees(lacking, no_parameters, lacking, lacking, np.zeros(FUNCTIONS, np.bool_)),
    )
    solution = solve(constraints, device)
    return solution.calls[1].tolist(), field_filter.filter_by_field(constraints, solution, device)[1].tolist()


BOTH = store(HEAP, 0, OPEN), store(HEAP, 1, CLOSE)


def test_load_from_a_collapsed_object_goes_by_its_member(device):
    assert called(device, *BOTH, store(OTHER_HEAP, 2, CLOSE), load(HEAP, CLOSE)) == ([0, 1], [1])


def test_other_loads_keep_all(device):
    assert called(device, *BOTH, load(HEAP, NONE)) == ([0, 1], [0, 1])
    assert called(device, *BOTH, load(HEAP, OPEN, CARRIED), store(PLAIN, 2, FAR), load(PLAIN, CLOSE)) == ([2], [2])


@pytest.mark.parametrize("field", [CLOSE_OF_ANOTHER, NONE])
def test_store_to_the_same_offset_or_to_no_member_counts(field, device):
    assert called(device, *BOTH, store(HEAP, 2, field), load(HEAP, CLOSE)) == ([0, 1, 2], [1, 2])


def test_function_is_followed_through_two_casts(device):
    moved = load(HEAP, CLOSE_OF_ANOTHER, CARRIED), store(OTHER_HEAP, CARRIED, FAR)
    assert called(device, *BOTH, *moved, load(OTHER_HEAP, FAR + 0x1_0000)) == ([0, 1], [1])


@pytest.mark.parametrize(("field", "most", "left"), [(COPIED, 2, [1]), (NONE, 2, [0, 1]), (NONE, 1, [1])])
def test_only_a_few_functions_that_are_not_copied_in_place_may_change_member(field, most, left, device, monkeypatch):
    monkeypatch.setattr(field_filter, "_MOST_VISIBLE", most)
    moved = load(HEAP, NONE, CARRIED), store(OTHER_HEAP, CARRIED, field)
    assert called(device, *BOTH, *moved, load(OTHER_HEAP, CLOSE)) == ([0, 1], left)
