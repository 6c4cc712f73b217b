"""Random expressions of a given type."""

from dataclasses import replace

from headrace import ir
from headrace.ir import BinaryOperator, IdKind, Scalar, UnaryOperator
from headrace.ir.operators import APPROXIMATE, FLOATS, INTEGERS, OPERAND_TYPES, SHIFTS, result_type
from tests.fuzz import values
from tests.fuzz.scope import Role

BOOL, U32, I32, F32, F64 = Scalar.BOOL, Scalar.U32, Scalar.I32, Scalar.F32, Scalar.F64
GLOBAL_ID, LOCAL_ID, GROUP_ID = map(ir.Id, (IdKind.GLOBAL, IdKind.LOCAL, IdKind.GROUP))

_INEXACT = (BinaryOperator.DIVIDE, UnaryOperator.SQUARE_ROOT, *APPROXIMATE)
_SIGNATURES = [(operator, kind) for operator, kinds in OPERAND_TYPES.items() for kind in kinds]


def binary(left, symbol, right):
    """A Python `int` stands for a `u32`, and a `float` for an `f32`."""
    if isinstance(right, int | float):
        right = ir.Constant(U32 if isinstance(right, int) else F32, right)
    return ir.Binary(BinaryOperator(symbol), left, right)


def constant(scope, kind):
    return ir.Constant(kind, values.value(scope.random, kind))


def expression(scope, kind, depth=3):
    if depth <= 0 or scope.chance(0.1):
        return _leaf(scope, kind)
    return scope.choose({_operation: 12, _cast: 3, _bitcast: 1, _select: 1, _load: 3, _fused: 0.5})(
        scope, kind, depth - 1
    )


def bits(operand, kind):
    """A `u32` that changes with the value."""
    if kind.is_float:
        # No exact number plus an eighth is zero, whose sign a device may lose.
        operand = ir.Bitcast(kind.unsigned, binary(operand, "+", ir.Constant(kind, 0.125)))
    if kind.bits == 64:
        return binary(ir.Cast(U32, operand), "+", binary(ir.Cast(U32, binary(operand, ">>", 32)), "*", 3))
    return ir.Cast(U32, operand)


def _leaf(scope, kind):
    names = scope.uniforms if scope.is_uniform else scope.uniforms | scope.variables
    leaves = [ir.Variable(name) for name, each in names.items() if each is kind]
    if kind is U32 and scope.buffers and scope.chance(0.3):
        ids = [GROUP_ID] if scope.is_uniform else [GLOBAL_ID, GLOBAL_ID, LOCAL_ID, GROUP_ID]
        ids += [ir.Id(each.kind, scope.random.randrange(scope.launch_rank)) for each in ids]
        name = scope.random.choice(list(scope.buffers))
        axes = range(scope.buffers[name].rank if scope.buffers[name].rank > 1 else 0)
        leaves = [*ids, ir.Length(name), *(ir.Extent(name, axis) for axis in axes)]
    return scope.random.choice(leaves) if leaves and scope.chance(0.75) else constant(scope, kind)


def _operation(scope, kind, depth):
    signatures = [each for each in _SIGNATURES if result_type(*each) is kind and each[1] in scope.types]
    operator, operand = scope.random.choice([each for each in signatures if each[0] not in _INEXACT])
    left = expression(scope, operand, depth)
    if isinstance(operator, UnaryOperator):
        return ir.Unary(operator, left)
    if operator in SHIFTS:
        operand = scope.random.choice([each for each in INTEGERS if each in scope.types])
    right = expression(scope, operand, depth)
    if not kind.is_float:
        return ir.Binary(operator, left, right)
    if operator is BinaryOperator.MULTIPLY:
        right = ir.Unary(UnaryOperator.FLOOR, right)
    return clamped(ir.Binary(operator, left, right), kind)


def _fused(scope, kind, depth):
    if not kind.is_float:
        return _operation(scope, kind, depth)
    left, right, addend = (expression(scope, kind, depth) for _ in range(3))
    return clamped(ir.FusedMultiplyAdd(left, ir.Unary(UnaryOperator.CEILING, right), addend), kind)


def clamped(number, kind):
    low, high = (ir.Constant(kind, sign * values.EXACT_LIMIT) for sign in (-1, 1))
    return binary(binary(number, "max", low), "min", high)


def _cast(scope, kind, depth):
    source = scope.random.choice(scope.types)
    if source.is_float and kind.is_integer and scope.chance(0.6):
        return ir.Cast(kind, ir.Cast(source, _any_float(scope)))
    cast = ir.Cast(kind, expression(scope, source, depth))
    return clamped(cast, kind) if kind.is_float else cast


def _bitcast(scope, kind, depth):
    if kind is BOOL:
        return _operation(scope, kind, depth)
    source = scope.random.choice([each for each in scope.types if each.bits == kind.bits])
    operand = expression(scope, source, depth)
    if source.is_float and not kind.is_float:
        operand = binary(operand, "+", ir.Constant(source, 0.125))
    elif kind.is_float and not source.is_float:
        # A sign and three bits of fraction: 2 to 3.75.
        two = kind.to_bits(2.0)
        operand = binary(operand, "&", ir.Cast(source, ir.Constant(kind.unsigned, kind.to_bits(-3.75) ^ two)))
        operand = binary(operand, "|", ir.Constant(source, two))
    return ir.Bitcast(kind, operand)


def _select(scope, kind, depth):
    return ir.Select(*(expression(scope, each, depth) for each in (BOOL, kind, kind)))


def _is_readable(scope, buffer):
    if buffer.role is Role.TOTAL:
        return scope.is_sharing and buffer.is_workgroup
    return buffer.role is Role.INPUT or not scope.is_uniform


def _load(scope, kind, depth):
    buffers = scope.buffers.items()
    names = [name for name, buffer in buffers if buffer.type.value_type is kind and _is_readable(scope, buffer)]
    if not names:
        return _operation(scope, kind, depth)
    name = scope.random.choice(names)
    return ir.Load(name, index(scope, name, depth))


def index(scope, name, depth=2):
    """One that the buffer's role allows, in bounds or not."""
    if scope.streams:
        return scope.streams[name]
    if (buffer := scope.buffers[name]).rank > 1:
        return ir.Position(name, [_axis_index(scope, ir.Extent(name, axis), depth) for axis in range(buffer.rank)])
    number = expression(scope, U32, depth)
    if buffer.role is not Role.OWNED or (scope.is_sharing and buffer.is_workgroup):
        near = binary(number, "%", binary(ir.Length(name), "+", 2))
        inside = near if scope.is_uniform or scope.chance(0.7) else binary(GLOBAL_ID, "+", _leaf(scope, U32))
    elif scope.is_sharing:
        span = scope.workgroup_size * buffer.width
        inside = binary(binary(GROUP_ID, "*", span), "+", binary(number, "%", span))
    else:
        inside = LOCAL_ID if buffer.is_workgroup else GLOBAL_ID
        if buffer.width > 1:
            inside = binary(binary(inside, "*", buffer.width), "+", binary(number, "%", buffer.width))
    if scope.chance(0.15):
        # Scaled to bytes in 32 bits, the last two wrap to the start of the buffer.
        past = scope.random.choice([ir.Length(name), *(ir.Constant(U32, each) for each in (2**32 - 4, 2**31, 2**30))])
        inside = ir.Select(expression(scope, BOOL, depth), inside, binary(past, "+", binary(number, "&", 3)))
    return ir.Cast(I32, inside) if scope.chance(0.3) else inside


def _axis_index(scope, extent, depth):
    """It reads no buffer of several axes, as the validator demands."""
    flat = replace(scope, buffers={name: each for name, each in scope.buffers.items() if each.rank == 1})
    choices = [binary(expression(flat, U32, depth), "%", binary(extent, "+", 1))] * 2
    if not scope.is_uniform:
        choices.append(binary(ir.Id(IdKind.GLOBAL, scope.launch_rank - 1), "-", scope.random.randrange(3)))
    return ir.Cast(scope.random.choice((U32, I32)), scope.random.choice(choices))


def _any_float(scope):
    if scope.floats and not (scope.is_uniform or scope.streams) and scope.chance(0.7):
        return scope.random.choice(scope.floats)
    return ir.Constant(F32, values.any_float(scope.random))


def ieee_expression(scope, depth=3, kind=None):
    """Any `f32` at all, so it must reach no output but `cases.IEEE`. It may be computed as an `f64`."""
    if kind is None:
        return ir.Cast(F32, ieee_expression(scope, depth, scope.random.choice(_floats(scope))))
    if depth <= 0 or scope.chance(0.2):
        source = scope.random.choice(scope.types)
        return ir.Cast(kind, _any_float(scope) if scope.chance(0.8) else expression(scope, source, 1))
    operator = scope.random.choice([each for each, of in _SIGNATURES if of is kind and each not in APPROXIMATE])
    left, right = ieee_expression(scope, depth - 1, kind), ieee_expression(scope, depth - 1, kind)
    if scope.chance(0.05):
        return ir.Cast(kind, ir.Cast(scope.random.choice(scope.types), left))
    if scope.chance(0.1):
        return ir.FusedMultiplyAdd(left, right, ieee_expression(scope, depth - 1, kind))
    return ir.Cast(
        kind, ir.Unary(operator, left) if isinstance(operator, UnaryOperator) else ir.Binary(operator, left, right)
    )


def _floats(scope):
    return [each for each in FLOATS if each in scope.types]


def approximate_expression(scope, left, right):
    """One function that need not round correctly, of numbers from 1/8 to 3."""
    left, right = (binary(binary(each, "max", 0.125), "min", 3.0) for each in (left, right))
    operator = scope.random.choice(APPROXIMATE)
    return ir.Unary(operator, left) if isinstance(operator, UnaryOperator) else ir.Binary(operator, left, right)


def rounded_expression(scope, left, right):
    """One operation that rounds, on two ordinary numbers or on any integer."""
    source = scope.random.choice([each for each in INTEGERS if each in scope.types])
    choices = [binary(left, symbol, right) for symbol in "+-*/"]
    choices += [ir.Unary(UnaryOperator.SQUARE_ROOT, left), ir.Cast(F32, expression(scope, source, 1))]
    return scope.random.choice(choices)
