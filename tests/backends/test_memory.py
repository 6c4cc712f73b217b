"""Bytes, and accesses out of bounds, including those in loops whose checks a device hoists."""

import gc
import itertools

import numpy as np
import pytest

import headrace as hr
from tests.lang.support import define, kernel_source, run, words

MARGIN, SENTINEL = 64, 0xABCD


def fenced(values):
    """The values as a view, and the memory around it, where a stray access would show."""
    whole = words([SENTINEL] * MARGIN + list(values) + [SENTINEL] * MARGIN)
    return whole[MARGIN:-MARGIN], whole


@pytest.mark.parametrize("index", [3, 4, -1, -(2**31), 2**31 - 1, 2**30])
def test_access_out_of_bounds_gives_zero_and_changes_nothing(device, index):
    @hr.kernel
    def stray(index: hr.i32, target: hr.Out[hr.u32], reals: hr.In[hr.f32], out: hr.Out[hr.u32]) -> None:
        tile = hr.workgroup_array(hr.u32, 3)
        tile[index] = target[index] = 5
        target[hr.u32(index)] += 1
        out[0] = 1 + target[index] + target[hr.u32(index)] + tile[index] + hr.u32(reals[index])
        out[1] = 1 + hr.atomic_add(target, index, 1) + hr.atomic_compare_exchange(target, index, 0, 1)

    target, whole = fenced([1, 2, 3])
    assert run(stray, device, index, target, np.zeros(0, np.float32), size=2) == [1, 1]
    assert whole.tolist() == fenced([1, 2, 3])[1].tolist()


BODY = "out[i + to] += values[source + i] + i"
LOOPS = {
    "invocations": f"i = hr.global_id()\nif i >= start: {BODY}",
    "forward": f"for i in range(start, stop): {BODY}",
    "reverse": f"for i in reversed(range(start, stop)): {BODY}",
}


@pytest.mark.parametrize("loop", LOOPS)
def test_streaming_loop_checks_every_buffer_and_offset(device, loop):
    parameters = "values: hr.In[hr.u32], start: hr.u32, stop: hr.u32, source: hr.u32, to: hr.u32, out: hr.Out[hr.u32]"
    kernel = define(kernel_source(LOOPS[loop], parameters))
    offsets = [0, 1, 2**31, 2**32 - 3]
    ranges = [(0, 40), (3, 41), (5, 2)] + [(2**32 - 9, 2**32 - 1)] * (loop != "invocations")
    for (start, stop), source, to, (inputs, outputs) in itertools.product(
        ranges, offsets, [*offsets, 12], [(40, 40), (41, 39), (0, 41)]
    ):
        (values, _), (out, whole) = fenced(range(100, 100 + inputs)), fenced([1] * outputs)
        expected, table = [1] * outputs, dict(enumerate(values.tolist()))
        for i in range(start, stop):
            if (at := (i + to) % 2**32) < outputs:
                expected[at] = (1 + table.get((source + i) % 2**32, 0) + i) % 2**32
        kernel.launch(values, start, stop, source, to, out, threads=stop if loop == "invocations" else 1, device=device)
        assert whole.tolist() == fenced(expected)[1].tolist(), (start, stop, source, to)


@pytest.mark.parametrize(
    ("body", "written"),
    [
        ("base = 0\nfor i in range(4):\n out[base + i] = 1\n base += 1", [0, 2]),
        ("for i in range(4):\n i *= 2\n out[i] = 1", [0, 2]),
        ("for i in range(4):\n out[i + i] = 1", [0, 2]),
        ("for i in range(4):\n out[i + out[0]] = 1", [0, 2, 3]),
        ("for i in range(-2, 2):\n out[i] = 1", [0, 1]),
        ("i = hr.global_id()\ni += 4\nout[i] = 1", []),
        ("far = 4\nout[hr.global_id() + far] = 1", []),
        ("out[hr.global_id() + len(out)] = 1", []),
    ],
)
def test_index_that_only_looks_like_a_stream_stays_checked(device, body, written):
    out, whole = fenced([0] * 4)
    define(kernel_source(body)).launch(out, threads=1, device=device)
    assert whole.tolist() == fenced(int(index in written) for index in range(4))[1].tolist()


def test_loop_carried_stores_keep_their_order(device):
    @hr.kernel
    def smear(gap: hr.u32, out: hr.Out[hr.u32]) -> None:
        for i in reversed(range(len(out) - gap)):
            out[i] = out[i + gap] + 1

    assert run(smear, device, 2, size=100) == [(99 - index) // 2 for index in range(100)]


def test_byte_load_widens_and_store_keeps_the_low_byte(device):
    @hr.kernel
    def scale(values: hr.In[hr.u8], out: hr.Out[hr.u8]) -> None:
        index = hr.global_id()
        out[index] = values[index] * 257 + (values[index] * 2 >> 8) + len(values)

    values = np.array([0, 1, 127, 128, 255], np.uint8)
    assert run(scale, device, values, size=7, threads=9, dtype=np.uint8) == [5, 6, 132, 134, 5, 5, 5]


def test_bool_arrays_are_bytes(device):
    @hr.kernel
    def invert(flags: hr.In[hr.u8], out: hr.Out[hr.u8]) -> None:
        out[hr.global_id()] = flags[hr.global_id()] ^ 1

    flags = np.array([True, False, True])
    assert run(invert, device, flags, size=3, threads=3, dtype=bool) == [False, True, False]
    assert device.array(flags).numpy().dtype == bool


def test_stores_to_neighbouring_bytes_do_not_race(device):
    @hr.kernel
    def interleave(lanes: hr.u32, out: hr.Out[hr.u8]) -> None:
        for index in range(hr.global_id(), len(out), lanes):
            out[index] += hr.global_id() + 1

    repeats = 10 if device.name == "reference" else 50_000
    out = np.zeros((repeats, 7), np.uint8)
    interleave.launch(7, out, threads=7, device=device)
    assert (out == np.arange(1, 8)).all()


def test_an_array_that_dies_in_a_cycle_leaves_its_memory_usable(device):
    cycle = [device.zeros(3)]
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert device.array(np.arange(3, dtype=np.uint32)).numpy().tolist() == [0, 1, 2]
