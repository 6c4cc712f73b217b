"""The growable vector and the hash map."""

import numpy as np
import pytest

from headrace import lang as hr
from headrace.errors import LimitError
from headrace.ops.arrays import NONE
from tests.lang.support import words


@hr.record
class Pair:
    number: hr.u32
    divisor: hr.u32


@hr.kernel
def list_divisors(limit: hr.u32, pairs: hr.Vector[Pair], ends: hr.Vector[hr.u32]) -> None:
    for number in range(1, limit):
        for divisor in range(1, number + 1):
            if number % divisor == 0:
                pairs.append(Pair(number, divisor))
        ends.append(len(pairs))


@pytest.mark.parametrize("is_resident", [False, True])
@pytest.mark.parametrize(("capacity", "launches"), [(0, 2), (8, 2), (9, 1)])
def test_an_overflow_starts_all_vectors_afresh(device, is_resident, capacity, launches):
    home = device if is_resident else None
    pairs, ends = hr.Vector(Pair, capacity, device=home), hr.Vector(hr.u32, 10, device=home)
    pairs.extend(hr.records(Pair, number=7, divisor=7))
    launched = [list_divisors.launch(5, pairs, ends, threads=1, device=device) for _ in hr.retrying(pairs, ends)]
    assert pairs.numpy().tolist() == [(7, 7), (1, 1), (2, 1), (2, 2), (3, 1), (3, 3), (4, 1), (4, 2), (4, 4)]
    assert (ends.numpy().tolist(), len(launched)) == ([2, 4, 6, 9], launches)


def test_a_kernel_that_asks_for_room_resumes(device):
    @hr.kernel
    def count_up(values: hr.Vector[hr.u32], steps: hr.Out[hr.u32]) -> None:
        while len(values) < 40 and values.has_room(2):
            first = values.reserve(2)
            values[first], values[first + 1] = first, first + 1
            steps[0] += 1

    values, steps = hr.Vector(hr.u32), words([0])
    for _ in hr.retrying(values):
        count_up.launch(values, steps, threads=1, device=device)
    assert (values.numpy().tolist(), steps[0]) == (list(range(40)), 20)


def test_many_invocations_reserve_at_once(device):
    @hr.kernel
    def repeat(values: hr.Vector[hr.u32]) -> None:
        first = values.atomic_reserve(hr.global_id())
        for index in range(first, first + hr.global_id()):
            values[index] = hr.global_id()

    values = hr.Vector(hr.u32, 3, device=device)
    for _ in hr.retrying(values):
        repeat.launch(values, threads=20, device=device)
    assert sorted(values.numpy().tolist()) == np.repeat(range(20), range(20)).tolist()


def test_a_length_past_the_limit_is_an_error_and_does_not_wrap(device):
    @hr.kernel
    def flood(values: hr.Vector[hr.u32]) -> None:
        for _ in range(4):
            values.reserve(1 << 30)

    values = hr.Vector(hr.u32, what="drops")
    with pytest.raises(LimitError, match=r"drops need over .* past the limit"):
        _ = [flood.launch(values, threads=1, device=device) for _ in hr.retrying(values)]


@hr.kernel
def number_keys(given: hr.In[hr.u32], table: hr.HashMap, keys: hr.Vector[hr.u32], numbers: hr.Out[hr.u32]) -> None:
    """A key of 0 empties the map. Digests collide, and so do their buckets."""
    for index in range(len(given)):
        key = given[index]
        if key == 0:
            table.forget()
        entry = table.first(key % 7 * 64)
        while entry != NONE and keys[entry] != key:
            entry = table.next(entry)
        if entry == NONE:
            entry = table.add(key % 7 * 64)
            keys.append(key)
        numbers[index] = entry


@pytest.mark.parametrize("makes_room", [False, True])
def test_keys_are_numbered_in_order_of_first_appearance(device, makes_room):
    table, keys, expected = hr.HashMap(1), hr.Vector(hr.u32), {}
    for given in np.random.default_rng(0).integers(1, 60, (3, 30), np.uint32):
        numbers = np.empty_like(given)
        if makes_room:
            table.make_room(len(given))
            keys.make_room(len(given))
        for _ in [None] if makes_room else hr.retrying(table, keys):
            number_keys.launch(given, table, keys, numbers, threads=1, device=device)
        assert numbers.tolist() == [expected.setdefault(key, len(expected)) for key in given.tolist()]
    assert keys.numpy().tolist() == list(expected)


@pytest.mark.parametrize("capacity", [1, 10])
def test_forgotten_keys_get_new_numbers(device, capacity):
    table, keys, numbers = hr.HashMap(capacity), hr.Vector(hr.u32, capacity), np.empty(7, np.uint32)
    for _ in hr.retrying(table, keys):
        number_keys.launch(words([5, 6, 5, 0, 6, 5, 6]), table, keys, numbers, threads=1, device=device)
    assert numbers.tolist() == [0, 1, 0, 2, 3, 4, 3]


def test_a_retry_remembers_what_the_failed_launch_forgot(device):
    table, keys, numbers = hr.HashMap(2), hr.Vector(hr.u32, 2), np.empty(3, np.uint32)
    for given in ([5, 6, 6], [5, 0, 5]):
        for _ in hr.retrying(table, keys):
            number_keys.launch(words(given), table, keys, numbers, threads=1, device=device)
    assert numbers.tolist() == [0, 2, 3]
