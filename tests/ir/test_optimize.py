"""Each pass does its job, and the result is valid and computes the same, at the limits too."""

import subprocess
import sys

import pytest

import headrace as hr
from headrace import ir
from headrace.ir import walk
from headrace.ir.passes import STAGES
from tests.ir.support import INCREMENT, ONE, OUT, U32, ZERO, add, call, function, program, when
from tests.ir.test_limits import WRAPPERS, chain, counted_source, nest
from tests.lang.support import define, kernel_source, run
from tests.package_kernels import inlinable_kernels

FIND = """
    @hr.func
    def find(values: hr.In[hr.u32], wanted: hr.u32) -> tuple[hr.u32, bool]:
        for row in range(4):
            column = 0
            while True:
                if row * 4 + column == wanted + values[7]:
                    return row * 10 + column, True
                column += 1
                if column == 4:
                    last = column
                    break
            wanted += last - 4
        return 99, False
"""


def staged(original):
    """`optimize`, but an invalid stage fails the test instead of being skipped."""
    for stage in STAGES:
        original = stage(original)
        assert ir.validate(original) == []
    return original


def optimized(body, above="", threads=1):
    """The printed statements, once the results are found unchanged."""
    kernel = define(kernel_source(body, "n: hr.u32, out: hr.Out[hr.u32]", above=above))
    result = hr.Kernel(staged(kernel.program))
    for n in (0, 1, 6, 50):
        assert run(result, "reference", n, size=8, threads=threads) == run(
            kernel, "reference", n, size=8, threads=threads
        )
    lines = [line.removeprefix("    ") for line in result.source().splitlines()]
    return [line for line in lines if not line.startswith(("kernel", "local "))]


def calls(result):
    return [each.function for each in walk.statements(result.entry.body) if isinstance(each, ir.Call)]


def test_calls_are_inlined_and_their_functions_removed():
    above = "@hr.func\ndef twice(x: hr.u32) -> hr.u32:\n    return x + x\n"
    assert optimized("out[0] = twice(twice(3))", above) == ["out[0] = 12"]


def test_early_return_that_is_known_leaves_no_loop():
    above = "@hr.func\ndef pick(x: hr.u32) -> hr.u32:\n    if x == 0:\n        return 7\n    return x\n"
    assert optimized("out[0] = pick(0) + pick(2)", above) == ["out[0] = 9"]


def test_returns_from_inside_loops_are_inlined():
    body = "for i in range(3):\n    at, found = find(out, n + i * 5)\n    out[i] = at + hr.u32(found)"
    assert not any("call" in line for line in optimized(body, FIND))


def test_workgroup_arrays_and_barriers_are_inlined():
    above = """
        @hr.func
        def swap(tile: hr.Out[hr.u32], rounds: hr.u32) -> hr.u32:
            for step in range(9):
                if step == rounds:
                    return tile[0]
                hr.atomic_add(tile, 0, hr.local_id())
                hr.barrier()
            return 1
    """
    body = "tile = hr.workgroup_array(hr.u32, 4)\nout[hr.local_id()] = swap(tile, n)\nhr.barrier()"
    lines = optimized(body, above, threads=64)
    assert any("atomic_add(tile" in line for line in lines)
    assert not any("call" in line for line in lines)


def test_call_stays_where_inlining_would_hide_uniformity():
    above = """
        @hr.func
        def wait(n: hr.u32) -> None:
            flag = n
            for step in range(n):
                if step == 2:
                    flag = hr.local_id()
                    return
            if flag == 1:
                hr.barrier()

        @hr.func
        def seven() -> hr.u32:
            return 7
    """
    lines = optimized("wait(n)\nout[hr.local_id()] = seven()", above, threads=64)
    assert lines[-2:] == ["call wait(n)", "out[local_id()] = 7"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a = 6\nb = a * 7\nc = b\nout[c - 42] = c", ["out[0] = 42"]),
        ("a = 1\nif a == 2: out[0] = 1\nelif a == 1: out[0] = 2\nelse: out[0] = 3", ["out[0] = 2"]),
        ("a = 3\nfor i in range(a, 3): out[i] = 1", ["pass"]),
        ("a = hr.i32(0)\nout[a - 1] = out[a - 2]", ["out[4294967295] = out[4294967294]"]),
        ("a = 1\nif n == 1: a = 2\nout[0] = a", ["a = 1", "if n == 1:", "    a = 2", "out[0] = a"]),
        ("a = n\nn += 1\nout[n] = a", ["a = n", "n = n + 1", "out[n] = a"]),
    ],
)
def test_constants_and_copies_propagate(body, expected):
    assert optimized(body) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a = n * 3\nout[0] = a\nout[1] = n * 3", ["a = n * 3", "out[0] = a", "out[1] = a"]),
        ("out[n * 3 + 1] = n * 3 + 1", ["$common0 = (n * 3) + 1", "out[$common0] = $common0"]),
        ("out[0] = out[n] * out[n]", ["$common0 = out[n]", "out[0] = $common0 * $common0"]),
    ],
)
def test_repeated_expressions_are_computed_once(body, expected):
    assert optimized(body) == expected


@pytest.mark.parametrize("between", ["out[2] = 5", "hr.atomic_add(out, 2, 5)", "for i in range(n): out[i] = 5"])
def test_loads_are_repeated_after_a_write(between):
    assert "\n".join(optimized(f"a = out[n + 1]\n{between}\nout[0] = a + out[n + 1]")).count("out[$common0]") == 2


@pytest.mark.parametrize("between", [ir.Barrier(), call("helper")])
def test_loads_are_repeated_after_a_barrier_or_a_call(between):
    load = ir.Load("out", ZERO)
    body = ir.Assign("i", load), between, ir.Store("out", ONE, add(ir.Variable("i"), load))
    assert STAGES[-1](program(*body, functions=[function("helper", INCREMENT)])).entry.body == body


def test_loads_that_may_be_skipped_are_not_hoisted():
    assert len(optimized("out[0] = (out[5] if n == 1 else 2) + (out[5] if n == 6 else 3)")) == 1


def test_the_two_zeros_are_not_one_value():
    zero, minus_zero = (ir.Binary("*", ir.Variable("x"), ir.Constant("f32", each)) for each in (0.0, -0.0))
    body = [ir.Store("out", ZERO, ir.Binary("^", ir.Bitcast(U32, zero), ir.Bitcast(U32, minus_zero)))]
    original = ir.Program(ir.Function("main", [ir.Declaration("x", "f32"), OUT], body))
    assert run(hr.Kernel(staged(original)), "reference", 1.0) == [1 << 31]


def test_dead_code_and_locals_are_removed():
    body = """
        total = 0
        for i in range(n):
            if out[i] == 3:
                total += out[i]
        a = out[1]
        a = n + 1
        out[0] = a
        return
        out[1] = 1
    """
    assert optimized(body) == ["a = n + 1", "out[0] = a", "return"]
    original = define(kernel_source(body, "n: hr.u32, out: hr.Out[hr.u32]")).program
    assert [each.name for each in ir.optimize(original).entry.locals] == ["a"]


def test_locations_are_kept():
    kernel = define(kernel_source("at, found = find(out, 3)\nout[at + 1] = at + 1", above=FIND))
    for statement in walk.statements(ir.optimize(kernel.program).entry.body):
        for node in (statement, *walk.expressions(walk.operands(statement))):
            assert node.location.file == kernel.program.entry.location.file


def test_invalid_program_is_refused():
    with pytest.raises(hr.KernelError, match="V009"):
        ir.optimize(program(ir.Break()))


@pytest.mark.parametrize(("depth", "kept"), [(63, []), (64, ["helper"])])
def test_call_stays_where_inlining_would_nest_too_deep(depth, kept):
    helper = function("helper", ir.For("i", ZERO, ONE, (INCREMENT,)))
    assert calls(staged(program(nest(call("helper"), depth, WRAPPERS[1:2]), functions=[helper]))) == kept


def test_deepest_calls_with_the_deepest_nesting():
    assert run(hr.Kernel(staged(chain(32, nesting=64))), "reference") == [1]


def test_call_stays_in_a_prelude_where_an_expression_would_be_too_deep():
    value = ir.Load("out", ONE)
    for _ in range(126):
        value = add(value, ONE)
    helper = function("helper", ir.Store("out", ZERO, value))
    assert calls(staged(program(ir.Prelude((call("helper"),)), call("helper"), functions=[helper]))) == ["helper"]


def test_inlining_stops_at_the_limit_on_statements():
    names = [f"x{number}" for number in range(10)]
    helper = ir.Function("helper", [ir.Declaration(name, U32) for name in names], [when(ir.Constant("bool", True))])
    body = [ir.Call((), "helper", [ONE] * 10)] * 5 + [ir.Assign("i", ZERO)] * 99_965
    assert calls(inlined := STAGES[0](program(*body, functions=[helper]))) == ["helper"] * 3
    assert ir.validate(inlined) == []


def test_100_000_source_statements():
    assert run(hr.Kernel(ir.optimize(define(counted_source(100_000)).program)), "reference") == [990 * 96 + 10]


def test_the_packages_kernels_optimise_to_valid_programs():
    for name, kernel in inlinable_kernels().items():
        assert staged(kernel.program).functions == (), name


def test_passes_and_json_are_not_imported_at_the_start():
    script = "import sys, headrace; assert not {'headrace.ir.passes', 'headrace.ir.serialization'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
