"""Control flow and order of evaluation. Where the same text is valid Python, Python is the oracle."""

import itertools

import numpy as np
import pytest

import headrace as hr
from tests.lang.support import define, kernel_source, run, words

HELPERS = """
    @hr.func
    def note(out: hr.Out[hr.u32], value: hr.u32) -> hr.u32:
        out[0] += 1
        out[8 + out[0]] = value + 100
        return value

    @hr.func
    def digits(high: hr.u32, low: hr.u32) -> hr.u32:
        return high * 10 + low

    @hr.func
    def split(value: hr.u32) -> tuple[hr.u32, bool]:
        value //= 2
        for step in range(9):
            while step > 1:
                if step == value:
                    return step, True
                break
        return value, False
"""

PROGRAMS = {
    "elif_chain": """
        if n == 0:
            out[1] = 5
        elif n < 3:
            out[2] = 6
        elif n == 3:
            pass
        else:
            if n == 4:
                return
            out[3] = 7
        out[4] = 8
    """,
    "break_and_continue": """
        for i in range(n + 3):
            if i == 1:
                continue
            j = 0
            while True:
                j += 1
                if j % 2 == 0:
                    continue
                if j > i:
                    break
                out[1] += j * i
            if i == 6:
                break
            out[2] += 1
    """,
    "bounds_evaluated_once": """
        out[1] = n
        stop = n
        for i in range(out[1]):
            out[1] += 1
        for i in range(0, stop, 2):
            stop += 1
            i += 5
            out[2] += i
        for i in range(stop):
            stop = 0
            i *= 3
            out[3] += i
    """,
    "loop_variable_afterwards": """
        i = 77
        for i in range(2, n):
            pass
        out[1] = i
        for i in reversed(range(2, n)):
            pass
        out[2] = i
        for _ in range(n):
            for _ in range(0, n, 2):
                out[3] += 1
    """,
    "assignment_forms": """
        a = b = out[1] = n + 1
        c: hr.u32 = 9
        a, c = c, a
        i, out[i] = 2, a
        half, found = split(n)
        _, again = split(n + 2)
        out[3], out[4] = half + n + b + c, 2 * hr.u32(found) + hr.u32(again)
        a <<= 3; a |= n; a ^= 5; a -= 1; a *= 3; a //= 2; a %= 101; a >>= 1; a &= 62
        out[5] = a
    """,
    "operands_left_to_right": """
        out[1] = out[0] + 10 * note(out, n) + 100 * out[0] + note(out, 2)
        out[2] = digits(low=note(out, 3), high=out[0]) + digits(out[0], note(out, 4))
        out[3] = min(out[0], note(out, 9), out[0]) + digits(digits(1, n), digits(n, 2))
        out[4] = 1 + 2 + note(out, 5) + out[0]
        for i in range(out[0], note(out, 12), note(out, 2)):
            out[5] += i
    """,
    "value_before_index": """
        out[note(out, 1)] = note(out, 7) + out[0]
        out[note(out, 2)] = out[0]
        out[out[0]] += note(out, 5)
        out[0] += note(out, 2)
        out[note(out, 4)] += note(out, n)
        out[5], out[6] = out[0], note(out, 1)
    """,
    "short_circuits": """
        out[1] = hr.u32(n > 1 and note(out, n) > 3 and note(out, 1) == 1)
        out[2] = hr.u32(note(out, n) == 1 or n == 2 or (note(out, 2) < n and not note(out, n) == 4))
        out[3] = note(out, 3) if note(out, n) > 2 else note(out, 4) if n == 1 else out[0]
        out[4] = out[0] + (note(out, 5) if n > 2 else 0)
    """,
    "chained_comparisons": """
        out[1] = hr.u32(1 < note(out, n) <= note(out, 3) < note(out, 4))
        out[2] = hr.u32(n < out[0] < note(out, 3))
        out[3] = hr.u32(out[0] < note(out, n) < 4 != n)
        out[4] = hr.u32(1 <= n < 4)
    """,
    "calls_in_conditions": """
        if note(out, n) == 0:
            out[1] = note(out, 1)
        elif out[0] == n:
            out[2] = note(out, 2)
        elif note(out, 3) == n:
            out[3] = note(out, 3)
        elif note(out, 4) < n:
            out[4] = 1
        else:
            out[5] = 1
        while note(out, n) + out[0] < 9:
            if note(out, 0) + out[0] == 5:
                continue
            out[6] += 1
    """,
}


class PlainPython:
    u32 = int
    Out = list
    kernel = func = staticmethod(lambda function: function)


@pytest.mark.parametrize("name", PROGRAMS)
def test_kernel_does_what_python_does(device, name):
    source = kernel_source(PROGRAMS[name], "n: hr.u32, out: hr.Out[hr.u32]", above=HELPERS)
    kernel, function = define(source), define(source, hr=PlainPython)
    for n in range(7):
        function(n, expected := [0] * 40)
        assert run(kernel, device, n, size=40) == expected, n


RANGES = """
    count = 0
    for i in range(start, stop, step):
        out[count] = i
        count += 1
    for i in reversed(range(start, stop, step)):
        out[count] = i
        count += 1
    for i in range(start, stop):
        out[count] = i
        count += 1
        if i - start == 2:
            break
    for i in reversed(range(start, stop)):
        out[count] = i
        count += 1
        if stop - i == 3:
            break
    out[count] = 42
"""


@pytest.mark.parametrize(("kind", "dtype"), [("u32", np.uint32), ("i32", np.int32), ("u64", np.uint64)])
def test_ranges_do_not_wrap_at_the_ends_of_their_type(device, kind, dtype):
    kernel = define(kernel_source(RANGES, "start: T, stop: T, step: T, out: hr.Out[T]"), T=getattr(hr, kind))
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    steps = [0, 1, 3, high // 2, high, *([-1, -3, -high, low] if low else [])]
    for start, stop, step in itertools.product(*[[low, low + 7, 2, high - 7, high]] * 2, steps):
        stepped = range(start, stop, step) if step else range(0)
        if not stepped[20:]:
            unit = range(start, stop)
            expected = [*stepped, *stepped[::-1], *unit[:3], *unit[::-1][:3], 42]
            assert run(kernel, device, start, stop, step, size=50, dtype=dtype) == (expected + [0] * 50)[:50]


def test_negative_literal_makes_a_range_signed(device):
    @hr.kernel
    def count_down(out: hr.Out[hr.i32]) -> None:
        for i in range(3, -1, -1):
            out[3 - i] = i - 2

    assert run(count_down, device, size=4, dtype=np.int32) == [1, 0, -1, -2]


def test_atomics_run_in_pythons_order_and_only_if_reached(device):
    @hr.kernel
    def tickets(counter: hr.Out[hr.u32], out: hr.Out[hr.u32]) -> None:
        out[0] = counter[0] * 100 + hr.atomic_add(counter, 0, 1) * 10 + counter[0]
        out[hr.atomic_add(counter, 0, 1)] = hr.atomic_add(counter, 0, 1)
        if counter[0] == 0 and hr.atomic_add(counter, 0, 100) > 0:
            return
        out[1] = 7 if counter[0] > 0 else hr.atomic_add(counter, 0, 100)
        out[2] = hr.atomic_exchange(counter, 0, hr.atomic_add(counter, 0, 1) + 20)

    counter = words([1])
    assert run(tickets, device, counter, size=4) == [112, 7, 5, 2]
    assert counter[0] == 24
