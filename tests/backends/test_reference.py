"""Data races and accesses out of bounds."""

import itertools
import random

import numpy as np
import pytest

import headrace as hr
from headrace.lang.kernels import launch
from tests.lang.support import define, kernel_source, words

REFERENCE = hr.device("reference")
CHECKING = REFERENCE.checking_bounds()

# Each with whether it writes and whether it is atomic.
ACCESSES = {
    "seen = out[{}]": (False, False),
    "out[{}] = 1": (True, False),
    "hr.atomic_load(out, {})": (False, True),
    "hr.atomic_add(out, {}, 0)": (True, True),
}


def fault(kernel, *arguments, threads, device=REFERENCE, in_place=False):
    try:
        launch(kernel, arguments, {}, threads, device, in_place=in_place)
    except hr.KernelError as error:
        (entry,) = error.errors
        return entry
    return None


def conflict(first, second):
    (first_writes, first_is_atomic), (second_writes, second_is_atomic) = ACCESSES[first], ACCESSES[second]
    return (first_writes or second_writes) and not (first_is_atomic and second_is_atomic)


def test_race_names_both_accesses():
    kernel = define("""\
        @hr.func
        def peek(cells: hr.In[hr.u32]) -> hr.u32:
            return cells[7]

        @hr.kernel
        def main(out: hr.Out[hr.u32]) -> None:
            if hr.global_id() == 2:
                out[7] = 1
            if hr.global_id() == 5:
                out[0] = peek(out)
        """)
    race = fault(kernel, words([0] * 8), threads=8)
    assert str(race).splitlines() == [
        "error R001: data race: invocation 5 loads `out[7]`",
        f"  {kernel.program.entry.location.file}:3    return cells[7]",
        "  invocation 2 stores it on line 8, with no barrier between",
        "  Fix: give each invocation its own elements, make both accesses atomic, "
        "or put `hr.barrier()` between the two accesses.",
    ]


@pytest.mark.parametrize(("first", "second"), list(itertools.product(ACCESSES, repeat=2)))
def test_only_a_barrier_of_their_own_workgroup_orders_two_invocations(first, second):
    body = f"""
        if hr.global_id() == 0:
            {first.format(0)}
        if waits:
            hr.barrier()
        if hr.global_id() == other:
            {second.format(0)}
    """
    kernel = define(kernel_source(body, "other: hr.u32, waits: bool, out: hr.Out[hr.u32]"))
    for other, waits in itertools.product((0, 1, 64), (False, True)):
        is_unordered = other == 64 or (other == 1 and not waits)
        assert bool(fault(kernel, other, waits, words([0]), threads=128)) == (is_unordered and conflict(first, second))


def test_verdict_is_that_of_comparing_all_pairs_of_accesses():
    forms = list(ACCESSES)
    cases = "\n".join(f"        if form == {at}:\n            {form.format('index')}" for at, form in enumerate(forms))
    body = "\n".join(
        [
            "for phase in range(3):",
            "    for row in range(0, len(script), 4):",
            "        if script[row] != hr.global_id() or script[row + 1] != phase:",
            "            continue",
            "        index, form = script[row + 2], script[row + 3]",
            cases,
            "    hr.barrier()",
        ]
    )
    source = kernel_source(body, "script: hr.In[hr.u32], out: hr.Out[hr.u32]")
    kernel = define(source.replace("@hr.kernel", "@hr.kernel(workgroup_size=2)"))
    rng, verdicts = random.Random(0), set()
    for _ in range(1500):
        script = [(rng.choice([0, 0, 1, 1, 2]), *map(rng.randrange, (3, 2, 4))) for _ in range(rng.randint(2, 6))]
        expected = any(
            one != other and index == other_index and (one // 2 != other // 2 or phase == other_phase)
            for (one, phase, index, form), (other, other_phase, other_index, other_form) in itertools.combinations(
                script, 2
            )
            if conflict(forms[form], forms[other_form])
        )
        assert bool(fault(kernel, words(script), words([0, 0]), threads=4)) == expected, script
        verdicts.add(expected)
    assert verdicts == {False, True}


def test_stores_of_one_value_race_across_workgroups():
    kernel = define(kernel_source("if hr.local_id() == 0:\n    out[0] = 1"))
    race = fault(kernel, words([0]), threads=65)
    assert "another workgroup" in race.note
    assert "barrier" not in race.fix


def test_workgroup_array_races_only_within_its_workgroup():
    body = "tile = hr.workgroup_array(hr.u32, 64)\ntile[hr.local_id() // sharing] = 1"
    kernel = define(kernel_source(body, "sharing: hr.u32"))
    assert not fault(kernel, 1, threads=128)
    assert "invocation 1 stores `tile[0]`" in fault(kernel, 2, threads=128).message


def test_bytes_of_one_word_do_not_race():
    kernel = define(kernel_source("out[hr.global_id() // sharing] += 1", "sharing: hr.u32, out: hr.Out[hr.u8]"))
    assert not fault(kernel, 1, np.zeros(8, np.uint8), threads=8)
    assert fault(kernel, 2, np.zeros(8, np.uint8), threads=8).code == "R001"


@pytest.mark.parametrize("make", [words, lambda values: REFERENCE.array(words(values))], ids=["numpy", "resident"])
def test_launch_in_place_races_unless_it_is_elementwise(make):
    body = "out[hr.global_id()] = values[hr.global_id() + shift]"
    kernel = define(kernel_source(body, "values: hr.In[hr.u32], shift: hr.u32, out: hr.Out[hr.u32]"))
    values = make(range(4))
    assert not fault(kernel, values, 1, make(range(4)), threads=4)
    assert not fault(kernel, values, 0, values, threads=4, in_place=True)
    assert fault(kernel, values, 1, values, threads=4, in_place=True).code == "R001"


@pytest.mark.parametrize("index", [-1, 3])
@pytest.mark.parametrize("access", [*ACCESSES, "seen = values[{}]", "tile[{}] = 1"])
def test_access_out_of_bounds_is_reported_only_on_request(access, index):
    body = f"tile = hr.workgroup_array(hr.u32, 3)\nif hr.global_id() > 0:\n    {access.format('index')}"
    kernel = define(kernel_source(body, "values: hr.In[hr.u32], index: hr.i32, out: hr.Out[hr.u32]"))
    values, out = REFERENCE.zeros(3), CHECKING.zeros(3)
    assert not fault(kernel, values, index, out, threads=3)
    assert not fault(kernel, values, 2, out, threads=2, device=CHECKING)
    entry = fault(kernel, values, index, out, threads=3, device=CHECKING)
    name = next(name for name in ("values", "tile", "out") if name in access)
    assert (entry.code, entry.note) == ("R002", f"`{name}` has 3 element(s)")
    assert "invocation 1 " in entry.message
    assert f"`{name}[{index}]`" in entry.message
    assert access.format("index") in str(entry)


def test_load_that_is_not_evaluated_is_not_out_of_bounds():
    kernel = define(
        kernel_source("if len(out) > 5 and out[5] == 0:\n    return\nout[0] = out[5] if len(out) > 5 else 1")
    )
    assert not fault(kernel, words([0]), threads=1, device=CHECKING)
