"""What a compiler author meets who builds nodes by hand."""

import numpy as np
import pytest

import headrace as hr
from headrace import ir
from tests.ir.support import INCREMENT, ONE, OUT, U32, ZERO, codes, program
from tests.lang.support import run


def test_lists_spellings_and_numpy_scalars_are_converted(device):
    value = ir.Binary("+", ir.Id("global_id"), ir.Constant("u32", np.uint32(4)), location=("mine.txt", 3))
    entry = ir.Function("main", [ir.Declaration("out", ir.Buffer("u32", "Out"))], [ir.Store("out", ZERO, value)])
    assert (entry.parameters, value.operator, value.location.line) == ((OUT,), ir.BinaryOperator.ADD, 3)
    assert run(hr.Kernel(ir.Program(entry, [], np.int64(8))), device) == [4]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ir.Binary("plus", ONE, ONE), r"`Binary.operator` is 'plus'. Give '\+' or"),
        (lambda: ir.Binary(ir.UnaryOperator.NEGATE, ONE, ONE), "`Binary.operator`"),
        (lambda: ir.Binary("+", ONE, 1), "`Binary.right` is 1. Give Constant or Variable"),
        (lambda: ir.Assign(ir.Variable("i"), ONE), "`Assign.target` is of type Variable. Give str"),
        (lambda: ir.Assign("i", INCREMENT), "`Assign.value` is of type Store"),
        (lambda: ir.Loop(INCREMENT), "`Loop.body` is of type Store. Give a tuple or a list"),
        (lambda: ir.Loop([ir.Break]), "An item of `Loop.body`"),
        (lambda: ir.If([(ONE, ())]), "An item of `If.branches` is of type tuple. Give Branch"),
        (lambda: ir.Call("i", "f", ()), "`Call.targets` is 'i'"),
        (lambda: ir.Constant(hr.u32, None), "`Constant"),
        (lambda: ir.Constant(U32, "1"), "`Constant.value`"),
        (lambda: ir.Declaration("x", int), "`Declaration.type`"),
        (lambda: ir.Buffer("u16", "In"), "`Buffer.element`"),
        (lambda: ir.WorkgroupArray("tile", U32, 2.0), "`WorkgroupArray.length`"),
        (lambda: ir.Break(location="mine.txt:3"), r"Location\(file: str, line: int\)"),
        (lambda: ir.Program(None), "`Program.entry` is None"),
        *[(lambda each=each: each("text"), "Give an `ir.Program`") for each in (ir.validate, ir.optimize, ir.to_json)],
    ],
)
def test_malformed_node_is_refused_where_it_is_made(build, message):
    with pytest.raises(hr.InputError, match=message):
        build()


def calling(name, kind, left, right):
    body = [
        ir.Call(["sum"], name, [ir.Constant(kind, left), ir.Constant(kind, right)]),
        ir.Store("out", ZERO, ir.Cast(U32, ir.Variable("sum"))),
    ]
    return ir.Program(ir.Function("main", [OUT], body, [ir.Declaration("sum", kind)]))


@pytest.mark.parametrize("call", [("primitive.math.add", "u32", 2, 3), ("primitive.math.add.i32", "i32", -2, 7)])
def test_registered_op_is_called_by_its_id(device, call):
    kernel = hr.Kernel(ir.from_json(ir.to_json(calling(*call))))
    assert run(kernel, device) == [5]
    assert ir.optimize(kernel.program) == ir.Program(
        ir.Function("main", [OUT], [ir.Store("out", ZERO, ir.Constant(U32, 5))])
    )


@pytest.mark.parametrize("name", ["primitive.math.absent", "primitive.math.add.bool"])
def test_unknown_id_is_refused(name):
    with pytest.raises(hr.KernelError) as caught:
        hr.Kernel(calling(name, "u32", 2, 3))
    assert [error.code for error in caught.value.errors] == ["V016"]


def test_validate_does_not_link_and_says_so():
    (error,) = ir.validate(calling("primitive.math.add", "u32", 2, 3))
    assert error.code == "V016"
    assert "`hr.Kernel(program).program`" in error.fix


def test_number_that_does_not_fit_is_left_to_the_validator():
    assert codes(program(ir.Assign("i", ir.Constant(U32, -1)))) == ["V004"]
