"""Random expressions of a given type."""

from headrace import ir
from headrace.ir import BinaryOperator, IdKind, Scalar, UnaryOperator
from headrace.ir.operators import INTEGERS, OPERAND_TYPES, SHIFTS, result_type
from tests.fuzz import values
from tests.fuzz.scope import Role

BOOL, U32, I32, F32 = Scalar.BOOL, Scalar.U32, Scalar.I32, Scalar.F32
GLOBAL_ID, LOCAL_ID, GROUP_ID = map(ir.Id, (IdKind.GLOBAL, IdKind.LOCAL, IdKind.GROUP))

_INEXACT = (BinaryOperator.DIVIDE, UnaryOperator.SQUARE_ROOT)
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
    return scope.choose({_operation: 12, _cast: 3, _bitcast: 1, _select: 1, _load: 3})(scope, kind, depth - 1)


def bits(operand, kind):
    """A `u32` that changes with the value."""
    if kind is Scalar.U64:
        return binary(ir.Cast(U32, operand), "+", binary(ir.Cast(U32, binary(operand, ">>", 32)), "*", 3))
    # No exact number plus an eighth is zero, whose sign a device may lose.
    return ir.Bitcast(U32, binary(operand, "+", 0.125)) if kind is F32 else ir.Cast(U32, operand)


def _leaf(scope, kind):
    names = scope.uniforms if scope.is_uniform else scope.uniforms | scope.variables
    leaves = [ir.Variable(name) for name, each in names.items() if each is kind]
    if kind is U32 and scope.buffers and scope.chance(0.3):
        ids = [GROUP_ID] if scope.is_uniform else [GLOBAL_ID, GLOBAL_ID, LOCAL_ID, GROUP_ID]
        leaves = [*ids, ir.Length(scope.random.choice(list(scope.buffers)))]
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
    if kind is not F32:
        return ir.Binary(operator, left, right)
    if operator is BinaryOperator.MULTIPLY:
        right = ir.Unary(UnaryOperator.FLOOR, right)
    return _clamped(ir.Binary(operator, left, right))


def _clamped(number):
    return binary(binary(number, "max", -values.EXACT_LIMIT), "min", values.EXACT_LIMIT)


def _cast(scope, kind, depth):
    source = scope.random.choice(scope.types)
    if source is F32 and kind.is_integer and scope.chance(0.6):
        return ir.Cast(kind, _any_float(scope))
    cast = ir.Cast(kind, expression(scope, source, depth))
    return _clamped(cast) if kind is F32 else cast


def _bitcast(scope, kind, depth):
    if kind not in (U32, I32, F32):
        return _operation(scope, kind, depth)
    source = scope.random.choice((U32, I32, F32))
    operand = expression(scope, source, depth)
    if source is F32 and kind is not F32:
        operand = binary(operand, "+", 0.125)
    elif source is not F32 and kind is F32:
        # A sign and three bits of fraction: 2 to 3.75.
        operand = binary(operand, "&", ir.Cast(source, ir.Constant(U32, 0x80700000)))
        operand = binary(operand, "|", ir.Constant(source, 0x40000000))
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
    buffer, number = scope.buffers[name], expression(scope, U32, depth)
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


def _any_float(scope):
    if scope.floats and not (scope.is_uniform or scope.streams) and scope.chance(0.7):
        return scope.random.choice(scope.floats)
    return ir.Constant(F32, values.any_float(scope.random))


def ieee_expression(scope, depth=3):
    """Any `f32` at all, so it must reach no output but `cases.IEEE`."""
    if depth <= 0 or scope.chance(0.2):
        source = scope.random.choice(scope.types)
        return _any_float(scope) if scope.chance(0.8) else ir.Cast(F32, expression(scope, source, 1))
    operator = scope.random.choice([operator for operator, kind in _SIGNATURES if kind is F32])
    left, right = ieee_expression(scope, depth - 1), ieee_expression(scope, depth - 1)
    if scope.chance(0.05):
        return ir.Cast(F32, ir.Cast(scope.random.choice(scope.types), left))
    if isinstance(operator, UnaryOperator):
        return ir.Unary(operator, left)
    operation = ir.Binary(operator, left, right)
    return operation if result_type(operator, F32) is F32 else ir.Cast(F32, operation)


def rounded_expression(scope, left, right):
    """One operation that rounds, on two ordinary numbers or on any integer."""
    source = scope.random.choice([each for each in INTEGERS if each in scope.types])
    choices = [binary(left, symbol, right) for symbol in "+-*/"]
    choices += [ir.Unary(UnaryOperator.SQUARE_ROOT, left), ir.Cast(F32, expression(scope, source, 1))]
    return scope.random.choice(choices)
