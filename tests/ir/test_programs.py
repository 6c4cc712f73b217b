"""Programs built as IR: faults that Python source cannot spell, printing, and identity."""

import dataclasses

import pytest

import headrace as hr
from headrace import ir
from headrace.ir.validation import ValidatedProgram
from tests.ir.support import INCREMENT, ONE, OUT, TRUE, U32, ZERO, call, codes, function, program, when
from tests.lang.support import define, kernel_source, run

HERE = ir.Location("front_end.txt", 7)


@pytest.mark.parametrize(
    ("code", "kind", "fields"),
    [
        ("V001", ir.Assign, ("undeclared", ZERO)),
        ("V003", ir.Assign, ("out", ZERO)),
        ("V003", ir.Return, ((ZERO,),)),
        ("V008", ir.Call, ((), "helper", ())),
        ("V008", ir.Call, (("i",), "helper", (ir.Variable("out"),))),
        ("V009", ir.Break, ()),
        ("V009", ir.Continue, ()),
        ("V009", ir.If, ((),)),
        ("V012", ir.Atomic, ("i", ir.AtomicOperator.COMPARE_EXCHANGE, "out", ZERO, (ONE,))),
        ("V016", ir.Call, ((), "absent", ())),
        ("V017", ir.Call, ((), "main", (ir.Variable("out"),))),
    ],
)
def test_error_keeps_the_nodes_location(code, kind, fields):
    faulty = program(kind(*fields, location=HERE), functions=[function("helper")])
    with pytest.raises(hr.KernelError) as caught:
        hr.Kernel(faulty)
    (error,) = caught.value.errors
    assert (error.code, error.file, error.line) == (code, *HERE)
    assert error.fix


def test_bad_declarations_are_refused():
    assert codes(program(functions=[function("twin"), function("twin")])) == ["V002"]
    assert codes(ir.Program(ir.Function("main", (OUT, OUT), ()))) == ["V002"]
    assert codes(ir.Program(ir.Function("main", (), (), (OUT,)))) == ["V011"]
    assert codes(ir.Program(ir.Function("two words", (), ()))) == ["V011"]
    assert codes(ir.Program(ir.Function("half\udcff", (), ()))) == ["V011"]
    shared = ir.Function("helper", (), (), workgroup_arrays=(ir.WorkgroupArray("tile", U32, 1),))
    assert codes(program(functions=[shared])) == ["V013"]


def test_mutual_recursion_is_refused_once():
    functions = [function("even", call("odd")), function("odd", call("even"))]
    assert codes(program(call("even"), functions=functions)) == ["V017"]


def test_jumps_look_through_blocks(device):
    skip = ir.For("i", ZERO, ir.Constant(U32, 3), (INCREMENT, ir.Block((ir.Continue(),)), INCREMENT))
    leave = ir.Loop((INCREMENT, ir.Block((ir.Break(),)), INCREMENT))
    assert run(hr.Kernel(program(skip, leave)), device) == [4]


def test_unreachable_functions_do_not_affect_a_launch(device):
    unused = function("unused", ir.Barrier(), call("main"))
    assert run(hr.Kernel(program(INCREMENT, functions=[unused])), device) == [1]


def test_one_loop_node_in_two_places_is_judged_at_each():
    loop = ir.Loop((ir.Break(),))
    is_zero = ir.Binary(ir.BinaryOperator.EQUAL, ir.Variable("i"), ZERO)
    lane = ir.Assign("i", ir.Id(ir.IdKind.LOCAL))
    assert codes(program(lane, loop, ir.Assign("i", ZERO), loop, when(is_zero, ir.Barrier()))) == []


def test_nodes_are_immutable():
    with pytest.raises(dataclasses.FrozenInstanceError):
        ONE.value = 2


def test_digest_ignores_locations_and_nothing_else():
    def digest(*body, size=64):
        return ValidatedProgram(dataclasses.replace(program(*body), workgroup_size=size)).digest

    assert digest(dataclasses.replace(INCREMENT, location=HERE)) == digest(INCREMENT)
    variants = [digest(), digest(size=32), digest(when(TRUE), INCREMENT), digest(when(TRUE, INCREMENT))]
    variants += [digest(ir.For("i", ZERO, ONE, (), reverse)) for reverse in (False, True)]
    constants = [(ir.Scalar.F32, 0.0), (ir.Scalar.F32, -0.0), (U32, 0), (ir.Scalar.I32, 0), (ir.Scalar.U64, 0)]
    variants += [digest(ir.Assign("i", ir.Cast(U32, ir.Constant(*each)))) for each in constants]
    assert len(set(variants)) == len(variants)


def test_printed_program_reads_like_its_source():
    body = """
        for i in reversed(range(len(out))):
            if i == 0:
                break
            elif hr.i32(i) > -1:
                out[i] = hr.atomic_add(out, 0, (i + 1) * 2)
    """
    assert define(kernel_source(body)).source("ir").splitlines() == [
        "kernel(workgroup_size=64) main(out: Out[u32]):",
        "    local i: u32",
        "    local $1: u32",
        "    for i in reversed(range(0, len(out))):",
        "        if i == 0:",
        "            break",
        "        elif i32(i) > -1:i32:",
        "            $1 = atomic_add(out, 0, (i + 1) * 2)",
        "            out[i] = $1",
    ]
