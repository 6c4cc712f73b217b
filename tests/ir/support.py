"""Programs built without Python source."""

from headrace import ir

U32 = ir.Scalar.U32
OUT = ir.Declaration("out", ir.Buffer(U32, ir.Access.OUT))
ZERO, ONE = ir.Constant(U32, 0), ir.Constant(U32, 1)
TRUE = ir.Constant(ir.Scalar.BOOL, True)


def add(left, right):
    return ir.Binary(ir.BinaryOperator.ADD, left, right)


def when(condition, *body):
    return ir.If((ir.Branch(condition, body),))


def call(name):
    return ir.Call((), name, (ir.Variable("out"),))


def function(name, *body):
    return ir.Function(name, (OUT,), body, (ir.Declaration("i", U32),))


def program(*body, functions=()):
    return ir.Program(function("main", *body), tuple(functions))


def codes(program, **limits):
    return [error.code for error in ir.validate(program, limits=ir.Limits(**limits))]


INCREMENT = ir.Store("out", ZERO, add(ir.Load("out", ZERO), ONE))
