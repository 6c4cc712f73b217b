"""Programs at each limit run, and one step past it is refused, from Python source and as IR."""

import pytest

import headrace as hr
from headrace import ir
from tests.ir.support import INCREMENT, ONE, TRUE, ZERO, add, call, codes, function, program, when
from tests.lang.support import define, kernel_source, refusals, run

ONE_FUNC = "@hr.func\ndef one() -> hr.u32:\n    return 1\n"
WRAPPERS = [
    lambda inner: when(TRUE, inner),
    lambda inner: ir.For("i", ZERO, ONE, (inner,)),
    lambda inner: ir.Block((inner,)),
    lambda inner: ir.Loop((inner, ir.Break())),
]


def source_codes(source):
    return [error.code for error in refusals(define(source))]


def nest(statement, depth, wrappers=WRAPPERS):
    for level in range(depth):
        statement = wrappers[level % len(wrappers)](statement)
    return statement


def chain(depth, *, calls=1, nesting=0):
    """`depth` functions, each calling the next `calls` times."""
    functions = [function("f1", INCREMENT)]
    for level in range(2, depth + 1):
        functions.append(function(f"f{level}", *[nest(call(f"f{level - 1}"), nesting)] * calls))
    return program(call(f"f{depth}"), functions=functions)


def chain_source(depth, result="{0}() + 1"):
    funcs = [ONE_FUNC.replace("one", "f1")]
    for level in range(2, depth + 1):
        funcs.append(f"@hr.func\ndef f{level}() -> hr.u32:\n    return {result.format(f'f{level - 1}')}\n")
    return kernel_source(f"out[0] = f{depth}()", above="".join(funcs))


def nested_source(depth, innermost):
    lines = [" " * level + "if out[0] < 9:" for level in range(depth - 1)]
    lines += [" " * (depth - 1) + line for line in innermost.splitlines()]
    return kernel_source("\n".join(lines), above=ONE_FUNC)


def counted_source(count):
    """`count` statements after inlining, of which most need more than one in the IR."""
    body = "    while value < one(): break\n" + "    value += 1\n" * 96
    funcs = f"{ONE_FUNC}@hr.func\ndef step(value: hr.u32) -> hr.u32:\n{body}    return value\n"
    calls, rest = divmod(count, 101)
    return kernel_source("out[0] = step(out[0])\n" * calls + "out[0] += 1\n" * rest, above=funcs)


def test_calls_nest_32_deep(device):
    assert run(hr.Kernel(chain(32)), device) == [1]
    assert run(define(chain_source(32)), device) == [32]


@pytest.mark.parametrize("depth", [33, 1500])
def test_deeper_calls_are_refused_once(depth):
    assert codes(chain(depth)) == source_codes(chain_source(depth)) == ["V017"]


INNERMOST = [
    "if out[0] == 0: out[0] = 1",
    "while out[0] < one(): out[0] += 1",
    "for i in range(0, 2, 2): out[0] = one() if i == 0 and one() == 1 else 5",
    "if out[0] == 5: pass\nelif out[0] == 7 or one() == 1: out[0] = 1",
]


@pytest.mark.parametrize("innermost", INNERMOST)
def test_source_nests_64_deep_however_it_is_lowered(device, innermost):
    assert run(define(nested_source(64, innermost)), device) == [1]


@pytest.mark.parametrize("innermost", INNERMOST)
@pytest.mark.parametrize("depth", [65, 95])
def test_deeper_source_is_refused_once_at_the_65th_level(depth, innermost):
    (error,) = refusals(define(nested_source(depth, innermost)))
    assert (error.code, error.line) == ("V018", ONE_FUNC.count("\n") + 3 + 65)


@pytest.mark.parametrize("depth", [65, 10_000])
def test_deeper_ir_is_refused_once(depth):
    assert codes(program(nest(INCREMENT, depth), nest(ir.Barrier(), depth))) == ["V018"]


def test_deepest_expression_runs_in_the_deepest_loops(device):
    value = ONE
    for _ in range(127):
        value = ir.Select(TRUE, value, ZERO)
    assert run(hr.Kernel(program(nest(ir.Store("out", ZERO, value), 64, WRAPPERS[1:2]))), device) == [1]
    assert codes(program(ir.Store("out", ZERO, add(value, ONE)))) == ["V020"]


def test_deepest_calls_run_with_the_deepest_nesting_in_each(device):
    kernel = hr.Kernel(chain(32, nesting=64))
    if device.name == "webgpu" and device.is_software:
        with pytest.raises(hr.LimitError, match="software WebGPU adapter"):
            run(kernel, device)
    else:
        assert run(kernel, device) == [1]


@pytest.mark.parametrize("test", ["n == {}", "n == {} * one()"])
def test_elif_adds_no_depth(device, test):
    body = "el".join(f"if {test.format(case)}:\n    out[0] = {case + 1}\n" for case in range(300))
    kernel = define(kernel_source(body, "n: hr.u32, out: hr.Out[hr.u32]", above=ONE_FUNC))
    assert [run(kernel, device, n) for n in (0, 299, 300)] == [[1], [300], [0]]


def test_if_under_else_adds_depth():
    body = "".join(f"{' ' * level}if out[0] == 1: pass\n{' ' * level}else:\n" for level in range(65))
    assert source_codes(kernel_source(body + " " * 65 + "pass")) == ["V018"]


def test_100_000_source_statements_run(device):
    assert run(define(counted_source(100_000)), device) == [990 * 96 + 10]


def test_long_run_of_bounds_checks_runs(device):
    body = "".join(f"out[{index + 1}] = out[{index}] + 1\n" for index in range(500))
    assert run(define(kernel_source(body)), device, size=400) == list(range(400))


def test_one_more_source_statement_is_refused():
    assert source_codes(counted_source(100_001)) == ["V019"]


def test_ir_may_have_100_000_statements_and_no_more():
    statements = [ir.Assign("i", ZERO)] * 100_000
    assert codes(program(*statements)) == []
    assert codes(program(*statements, ir.Break())) == ["V019", "V009"]


def test_exponential_calls_are_counted_without_inlining():
    assert codes(chain(32, calls=4)) == source_codes(chain_source(32, "{0}() + {0}()")) == ["V019"]


def test_outside_nodes_cannot_make_validation_endless():
    statement, value = ir.Barrier(), ONE
    for _ in range(60):
        statement, value = ir.Block((statement, statement)), add(value, value)
    assert codes(program(statement)) == ["V019"]
    assert codes(program(ir.Assign("i", value))) == ["V020"]


def test_expressions_are_counted_after_inlining():
    value = ONE
    for _ in range(10):
        value = add(value, value)
    assert codes(program(*[call("big")] * 1000, functions=[function("big", ir.Assign("i", value))])) == ["V020"]


def test_preludes_are_bounded_like_expressions():
    assert codes(program(nest(INCREMENT, 10_000, [lambda inner: ir.Prelude((inner,))]))) == ["V020"]


def test_limits_can_be_lowered_or_raised():
    assert codes(chain(3), call_depth=3, statements=4) == []
    assert codes(chain(3), call_depth=2, statements=3) == ["V017", "V019"]
    assert codes(chain(2, nesting=3), nesting_depth=2) == ["V018"]
    assert codes(chain(2000), call_depth=2000) == []
    assert codes(chain(2, nesting=10_000), nesting_depth=10_000) == []
    assert codes(chain(17, calls=2), statements=200_000) == []


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (" + ".join(["out[0]", *["1"] * 999]), 999),
        (" + ".join([*["1"] * 999, "out[0]"]), 999),
        (" + ".join(["1"] * 999), 999),
        (" + ".join(["one()"] * 300), 300),
        (f"max({', '.join(map(str, range(300)))})", 299),
        (f"hr.u32({' and '.join(['out[0] == 0'] * 300)})", 1),
        (f"hr.u32({' < '.join(map(str, range(300)))})", 1),
        ("(1 + " * 100 + "out[0]" + ")" * 100, 100),
    ],
    ids=lambda value: str(value)[:16],
)
def test_long_expressions_run(device, expression, expected):
    assert run(define(kernel_source(f"out[0] = {expression}", above=ONE_FUNC)), device) == [expected]


@pytest.mark.parametrize(
    "expression",
    ["~" * 900 + "1", "out[" * 190 + "0" + "]" * 190, "1 if out[0] == 0 else " * 500 + "0"],
    ids=["prefixes", "indices", "conditionals"],
)
def test_deep_expressions_are_refused(expression):
    assert source_codes(kernel_source(f"out[0] = {expression}")) == ["V020"]


def test_very_deep_ir_expression_is_refused():
    value = ONE
    for _ in range(10_000):
        value = add(value, ONE)
    with pytest.raises(hr.KernelError, match="V020"):
        hr.Kernel(program(ir.Assign("i", value), ir.Barrier()))
