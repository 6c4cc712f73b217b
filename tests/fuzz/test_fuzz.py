"""A quick slice of what `make fuzz` runs."""

import functools
import itertools
import typing

import numpy as np
import pytest

from headrace import ir
from headrace.backends.cpu.gangs.plan import plan_gangs
from headrace.backends.cpu.hoisting import loop_accesses
from headrace.ir import nodes, semantics, walk
from headrace.ir.operators import APPROXIMATE, OPERAND_TYPES, VALUES
from headrace.ir.validation import ValidatedProgram
from tests.conftest import DEVICES
from tests.fuzz import differences, generate, run
from tests.fuzz.cases import IEEE, ROUNDED
from tests.fuzz.devices import CACHING, Unsupported, faults_as_data, faults_fresh_and_cached, faults_on, optimized

SLICE = [*range(4, 36), 41]
"""Between them, these evaluate every operator on every type."""

compiled_devices = pytest.mark.parametrize("device", [each for each in DEVICES if each != "reference"], indirect=True)


@functools.cache
def with_reference(seed):
    case = generate(seed)
    return case, run(case, case.program, "reference")


@compiled_devices
@pytest.mark.parametrize("seed", SLICE)
def test_device_agrees_with_reference(device, seed):
    try:
        assert faults_on(device, *with_reference(seed)) == [], f"seed {seed}"
    except Unsupported:
        pytest.skip("the adapter has no u64")


@pytest.mark.parametrize("seed", SLICE)
def test_optimiser_and_json_keep_the_meaning(seed):
    assert faults_as_data(*with_reference(seed)) == []


@compiled_devices
@pytest.mark.parametrize("seed", SLICE[::4])
def test_device_agrees_on_the_optimised_program(device, seed):
    case, expected = with_reference(seed)
    try:
        assert faults_on(device, optimized(case), expected) == []
    except Unsupported:
        pytest.skip("the adapter has no u64")


@pytest.mark.parametrize("device", CACHING, indirect=True)
def test_code_from_the_cache_agrees_too(request, device):
    for seed in SLICE[:3]:
        assert faults_fresh_and_cached(request.node.callspec.params["device"], *with_reference(seed)) == []


def test_slice_has_every_kind_of_node_and_buffer():
    found = set()
    for program in (generate(seed).program for seed in SLICE):
        found |= {each.type for each in program.entry.parameters}
        for function in (program.entry, *program.functions):
            for statement in walk.statements(function.body):
                for node in (statement, *walk.expressions(walk.operands(statement))):
                    found |= {type(node), getattr(node, "operator", None), getattr(node, "kind", None)}
    kinds = {*typing.get_args(nodes.Statement), *typing.get_args(nodes.Expression), ir.Prelude, *ir.IdKind}
    buffers = {ir.Buffer(element, access) for element in set(ir.Scalar) - {ir.Scalar.BOOL} for access in ir.Access}
    assert {
        *kinds,
        *buffers,
        *VALUES,
        *ir.UnaryOperator,
        *ir.BinaryOperator,
        *ir.AtomicOperator,
        *ir.SubgroupOperator,
    } - found == set()


def test_slice_has_the_shapes_that_devices_treat_specially():
    def statements(kinds, bodies):
        return [each for body in bodies for each in walk.statements(body) if isinstance(each, kinds)]

    cases = list(map(generate, SLICE))
    funcs = [function for case in cases for function in case.program.functions]
    bodies = [function.body for function in (*funcs, *(case.program.entry for case in cases))]
    assert statements(ir.Barrier, [function.body for function in funcs])
    assert statements(ir.Barrier, [loop.body for loop in statements(ir.For | ir.Loop, bodies)])
    assert sum(bool(plan_gangs(ValidatedProgram(case.program))) for case in cases) > len(cases) // 5
    assert any(map(loop_accesses, statements(ir.For, bodies)))
    assert any(len(chain.branches) > 16 for chain in statements(ir.If, bodies))
    assert any(len(function.results) > 1 for function in funcs)
    assert any(np.prod(case.threads) % case.program.workgroup_size for case in cases)
    assert any(sum(isinstance(each, np.ndarray) for each in case.arguments.values()) > 16 for case in cases)


def test_slice_evaluates_every_operator_and_cast_on_every_type(monkeypatch):
    evaluated = set()

    def recording(name, make_rule, *signature):
        rule = make_rule(*signature)
        return lambda *operands: evaluated.add((name, *signature)) or rule(*operands)

    for name in ("unary", "binary", "cast", "bitcast", "atomic"):
        monkeypatch.setattr(semantics, name, functools.partial(recording, name, getattr(semantics, name)))
    for case in map(generate, SLICE):
        run(case, case.program, "reference")

    words = (ir.Scalar.U32, ir.Scalar.I32)
    wanted = {
        ("unary" if isinstance(operator, ir.UnaryOperator) else "binary", operator, kind)
        for operator, kinds in OPERAND_TYPES.items()
        for kind in kinds
        # These two short-circuit, so the interpreter has no rule for them.
        if operator not in (ir.BinaryOperator.AND, ir.BinaryOperator.OR)
        # WebGPU would refuse the whole program, so these have a test of their own.
        and not (operator in APPROXIMATE and kind is ir.Scalar.F64)
    }
    wanted |= {("cast", *pair) for pair in itertools.product(VALUES, repeat=2)}
    wanted |= {("bitcast", *pair) for pair in itertools.product((*words, ir.Scalar.F32), repeat=2)}
    wanted |= {("atomic", *pair) for pair in itertools.product(ir.AtomicOperator, words)}
    assert wanted - evaluated == set()


def test_seed_decides_the_whole_case():
    first, second = generate(5), generate(5)
    assert ir.format_program(first.program) == ir.format_program(second.program)
    np.testing.assert_equal(first.arguments, second.arguments)


@pytest.mark.parametrize(
    ("name", "expected", "found", "with_ieee", "without"),
    [
        ("buffer", 1.0, 1.0000001, False, False),
        ("buffer", 0.0, -0.0, False, True),
        (ROUNDED, 1.0, 1.0000001, False, True),
        (ROUNDED, 1.0, 1.00001, False, False),
        (ROUNDED, 1.0, np.nan, False, False),
        (IEEE, np.nan, -np.nan, True, True),
        (IEEE, np.nan, 0.0, False, True),
    ],
)
def test_floats_may_differ_only_as_the_device_allows(name, expected, found, with_ieee, without):
    outputs = [{name: np.array([each], np.float32)} for each in (expected, found)]
    assert [not differences(*outputs, is_ieee=is_ieee) for is_ieee in (True, False)] == [with_ieee, without]
