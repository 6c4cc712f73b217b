"""Ids, workgroup memory, barriers and atomics."""

import functools
import operator

import numpy as np
import pytest

import headrace as hr
from tests.lang.support import define, kernel_source, run, words

SIZE = 16


def contended(device):
    """Enough invocations to keep every core busy, on a device that uses them."""
    return 320 if device.name == "reference" else 1 << 19


@pytest.mark.parametrize("size", [1, 3, 256])
def test_partial_workgroup_runs_only_the_invocations_asked_for(device, size):
    @hr.kernel(workgroup_size=size)
    def ids(out: hr.Out[hr.u32]) -> None:
        out[hr.global_id()] += 1 + hr.group_id() * 1000 + hr.local_id()

    expected = [1 + index // size * 1000 + index % size for index in range(301)]
    assert run(ids, device, size=600, threads=301) == expected + [0] * 299


def test_workgroup_memory_starts_at_zero_in_every_group(device):
    @hr.kernel(workgroup_size=SIZE)
    def fresh(out: hr.Out[hr.u32]) -> None:
        tile: hr.Out[hr.u32] = hr.workgroup_array(hr.u32, 2 * SIZE)
        flags = hr.workgroup_array(hr.u8, SIZE)
        reals = hr.workgroup_array(hr.f32, SIZE)
        lane = hr.local_id()
        tile[lane] += len(tile)
        flags[lane] += 257
        reals[lane] += 2.0
        out[hr.global_id()] = tile[lane] + flags[lane] + hr.u32(reals[lane])

    assert run(fresh, device, size=2000, threads=1990) == [35] * 1990 + [0] * 10


@hr.func
def scan(tile: hr.Out[hr.u32], value: hr.u32) -> hr.u32:
    lane = hr.local_id()
    distance = 1
    while distance < len(tile):
        tile[lane] = value
        hr.barrier()
        value += tile[lane - distance]
        hr.barrier()
        distance *= 2
    return value


@hr.kernel(workgroup_size=SIZE)
def repeated_scan(values: hr.In[hr.u32], rounds: hr.u32, out: hr.Out[hr.u32]) -> None:
    tile = hr.workgroup_array(hr.u32, SIZE)
    if hr.group_id() == 1:
        return
    value = values[hr.global_id()]
    for _ in reversed(range(0, 2 * rounds, 2)):
        value = value * 3 + scan(tile, value) + scan(tile, 1)
    out[hr.global_id()] = value


@pytest.mark.parametrize("rounds", [0, 3])
def test_variables_outlast_barriers_in_loops_and_funcs(device, rounds):
    expected = values = np.random.default_rng(1).integers(2**32, size=(40, SIZE), dtype=np.uint32)
    for _ in range(rounds):
        expected = expected * 3 + expected.cumsum(axis=1, dtype=np.uint32) + words(range(1, SIZE + 1))
    expected = expected * (np.arange(40) != 1)[:, None]
    assert run(repeated_scan, device, values, rounds, size=values.size, threads=values.size) == list(expected.flat)


def test_barrier_publishes_buffers_and_keeps_values_of_every_type(device):
    @hr.kernel(workgroup_size=SIZE)
    def mirror(shared: hr.Out[hr.u32], out: hr.Out[hr.i32]) -> None:
        index = hr.global_id()
        is_odd, half, negative = index % 2 == 1, hr.f32(index) / 2, -hr.i32(index)
        shared[index] = index
        if hr.group_id() % 2 == 0:
            hr.barrier()
        else:
            hr.barrier()
        if is_odd:
            return
        out[index] = hr.i32(shared[index ^ (SIZE - 1)]) * 1000 + hr.i32(half) + negative

    expected = [0 if index % 2 else (index ^ SIZE - 1) * 1000 - index // 2 for index in range(64)]
    assert run(mirror, device, words([0] * 64), size=64, threads=64, dtype=np.int32) == expected


def test_kernel_with_a_barrier_refuses_a_partial_workgroup(device):
    with pytest.raises(hr.InputError, match=f"multiple of {SIZE}"):
        run(repeated_scan, device, words([1]), 1, threads=SIZE + 1)


RULES = {"add": operator.add, "min": min, "max": max, "and": operator.and_, "or": operator.or_, "xor": operator.xor}


@pytest.mark.parametrize(("kind", "dtype"), [(hr.u32, np.uint32), (hr.i32, np.int32)])
def test_atomics_give_the_old_value_and_store_the_new(device, kind, dtype):
    forms = [*(f"{name}(cells, at, value)" for name in [*RULES, "exchange"]), "load(cells, at)"]
    forms.append("compare_exchange(cells, at, value, 9)")
    lines = (f"at = {row * 25} + hr.global_id()\nout[at] = hr.atomic_{form}" for row, form in enumerate(forms))
    body = "\n".join(["value = values[hr.global_id()]", *lines])
    kernel = define(kernel_source(body, "cells: hr.Out[T], values: hr.In[T], out: hr.Out[T]"), T=kind)
    edges = words([0, 6, 2**31 - 1, 2**31, 2**32 - 1]).view(dtype)
    old, values = edges.repeat(5), np.tile(edges, 5)
    cells = np.tile(old, (len(forms), 1))
    assert run(kernel, device, cells, values, size=cells.size, threads=25, dtype=dtype) == old.tolist() * len(forms)
    with np.errstate(over="ignore"):
        expected = [list(map(rule, old, values)) for rule in RULES.values()]
    np.testing.assert_array_equal(cells, [*expected, values, old, np.where(old == values, 9, old)])


def test_contended_atomics_lose_no_update(device):
    body = "\n".join(f"hr.atomic_{name}(cells, {at}, values[hr.global_id()])" for at, name in enumerate(RULES))
    values = np.random.default_rng(2).integers(2**32, size=contended(device), dtype=np.uint32) & 0xFFFFFFF7 | 1
    cells = words([0, 2**32 - 1, 0, 2**32 - 1, 0, 0])
    kernel = define(kernel_source(body, "values: hr.In[hr.u32], cells: hr.Out[hr.u32]"))
    kernel.launch(values, cells, threads=len(values), device=device)
    assert cells.tolist() == [functools.reduce(rule, values.tolist()) % 2**32 for rule in RULES.values()]


def test_contended_atomics_give_each_old_value_once(device):
    @hr.kernel
    def tickets(cells: hr.Out[hr.u32], out: hr.Out[hr.u32]) -> None:
        at = 3 * hr.global_id()
        out[at] = hr.atomic_add(cells, 0, 1)
        out[at + 1] = hr.atomic_exchange(cells, 1, out[at] + 1)
        seen = hr.atomic_load(cells, 2)
        while True:
            out[at + 2] = seen
            seen = hr.atomic_compare_exchange(cells, 2, seen, seen + 1)
            if seen == out[at + 2]:
                break

    count = contended(device) // 4
    cells, out = words([0, 0, 0]), np.zeros((count, 3), np.uint32)
    tickets.launch(cells, out, threads=count, device=device)
    assert (np.sort(np.vstack([out, cells]), axis=0) == np.arange(count + 1)[:, None]).all()


def test_atomics_work_on_workgroup_memory(device):
    @hr.kernel(workgroup_size=SIZE)
    def histogram(values: hr.In[hr.u32], out: hr.Out[hr.u32]) -> None:
        counts = hr.workgroup_array(hr.u32, SIZE)
        hr.atomic_add(counts, values[hr.global_id()], 1)
        hr.barrier()
        hr.atomic_add(out, hr.local_id(), counts[hr.local_id()])

    values = np.random.default_rng(3).integers(SIZE, size=contended(device), dtype=np.uint32)
    assert run(histogram, device, values, size=SIZE, threads=len(values)) == np.bincount(values).tolist()


def test_variables_that_outlast_a_barrier_may_take_an_odd_number_of_bytes():
    kernel = define(
        kernel_source("flag = hr.local_id() == 1\nhr.barrier()\nout[hr.local_id()] = hr.u32(flag)").replace(
            "@hr.kernel", "@hr.kernel(workgroup_size=3)"
        )
    )
    assert run(kernel, "cpu", size=3, threads=3) == [0, 1, 0]
