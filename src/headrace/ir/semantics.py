"""What each operator computes, on Python values. This is the definition that every device is held to."""

import math
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any

from headrace.ir.operators import AtomicOperator, BinaryOperator, SubgroupOperator, UnaryOperator
from headrace.ir.types import SUBGROUP_SIZE, Scalar

_FORMATS = {"bool": "<?", "u32": "<I", "i32": "<i", "u64": "<Q", "i64": "<q", "f32": "<f", "f64": "<d"}
_EXACT_IN_DOUBLE = 1 << 53


def from_bits(kind: Scalar, bits: int) -> Any:
    """The inverse of `Scalar.to_bits`."""
    return struct.unpack_from(_FORMATS[kind], bits.to_bytes(8, "little"))[0]


def _round_to_f32(value: float) -> float:
    if isinstance(value, int) and abs(value) > _EXACT_IN_DOUBLE:
        # Rounding to a double first could round twice; one sticky bit stands for those dropped.
        value = (value >> 11 | bool(value & 0x7FF)) << 11
    try:
        return float(struct.unpack("<f", struct.pack("<f", value))[0])
    except OverflowError:
        return math.copysign(math.inf, value)


def wrapper(kind: Scalar) -> Callable[[Any], Any]:
    """Brings an exact result into the type."""
    if kind.is_float:
        return _round_to_f32 if kind is Scalar.F32 else float
    if kind is Scalar.BOOL:
        return bool
    low, mask = kind.minimum, (1 << kind.bits) - 1
    return (lambda value: ((value - low) & mask) + low) if low else (lambda value: value & mask)


def unary(which: UnaryOperator, kind: Scalar) -> Callable[[Any], Any]:
    wrap, bits = wrapper(kind), kind.bits
    mask = (1 << bits) - 1
    rules: dict[UnaryOperator, Callable[[Any], Any]] = {
        UnaryOperator.NEGATE: lambda value: wrap(-value),
        UnaryOperator.INVERT: lambda value: wrap(~value),
        UnaryOperator.NOT: operator.not_,
        UnaryOperator.POPCOUNT: lambda value: (value & mask).bit_count(),
        UnaryOperator.LEADING_ZEROS: lambda value: bits - (value & mask).bit_length(),
        UnaryOperator.TRAILING_ZEROS: lambda value: (value & -value).bit_length() - 1 if value else bits,
        UnaryOperator.FLOOR: lambda value: float(math.floor(value)) if value and math.isfinite(value) else value,
        UnaryOperator.SQUARE_ROOT: lambda value: wrap(math.sqrt(value)) if value >= 0 else math.nan,
        UnaryOperator.CEILING: lambda value: math.copysign(math.ceil(value), value) if math.isfinite(value) else value,
        UnaryOperator.ABSOLUTE: lambda value: wrap(abs(value)),
        UnaryOperator.EXPONENTIAL: lambda value: wrap(_exponential(value)),
        UnaryOperator.LOGARITHM: lambda value: wrap(math.log(value)) if value > 0 else math.nan if value else -math.inf,
        UnaryOperator.SINE: lambda value: wrap(math.sin(value)) if math.isfinite(value) else math.nan,
        UnaryOperator.COSINE: lambda value: wrap(math.cos(value)) if math.isfinite(value) else math.nan,
    }
    return rules[which]


def _exponential(value: float) -> float:
    try:
        return math.exp(value)
    except OverflowError:
        return math.inf


def _power(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and exponent % 1:
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


def fused_multiply_add(kind: Scalar) -> Callable[[float, float, float], float]:
    from fractions import Fraction

    def rule(left: float, right: float, addend: float) -> float:
        if not (math.isfinite(left) and math.isfinite(right)):
            return left * right + addend
        if not math.isfinite(addend):
            return addend
        if not (exact := Fraction(left) * Fraction(right) + Fraction(addend)):
            return left * right + addend
        try:
            double = float(exact)
        except OverflowError:
            return math.inf if exact > 0 else -math.inf
        if kind is Scalar.F64:
            return double
        # Rounding to an odd last bit keeps the second rounding from meeting a tie that the exact value is not.
        if double != exact and not Scalar.F64.to_bits(double) & 1:
            double = math.nextafter(double, math.inf if exact > double else -math.inf)
        return _round_to_f32(double)

    return rule


def _divide(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def binary(which: BinaryOperator, kind: Scalar) -> Callable[[Any, Any], Any]:
    """`kind` is the type of the left side."""
    wrap, bits = wrapper(kind), kind.bits
    rules: dict[BinaryOperator, Callable[[Any, Any], Any]] = {
        BinaryOperator.ADD: lambda left, right: wrap(left + right),
        BinaryOperator.SUBTRACT: lambda left, right: wrap(left - right),
        BinaryOperator.MULTIPLY: lambda left, right: wrap(left * right),
        BinaryOperator.DIVIDE: lambda left, right: wrap(_divide(left, right)),
        BinaryOperator.FLOOR_DIVIDE: lambda left, right: wrap(left // right) if right else 0,
        BinaryOperator.MODULO: lambda left, right: left % right if right else 0,
        BinaryOperator.SHIFT_LEFT: lambda left, right: wrap(left << right % bits),
        BinaryOperator.SHIFT_RIGHT: lambda left, right: left >> right % bits,
        BinaryOperator.BIT_AND: operator.and_,
        BinaryOperator.BIT_OR: operator.or_,
        BinaryOperator.BIT_XOR: operator.xor,
        BinaryOperator.MINIMUM: min,
        BinaryOperator.MAXIMUM: max,
        BinaryOperator.EQUAL: operator.eq,
        BinaryOperator.NOT_EQUAL: operator.ne,
        BinaryOperator.LESS: operator.lt,
        BinaryOperator.LESS_EQUAL: operator.le,
        BinaryOperator.GREATER: operator.gt,
        BinaryOperator.GREATER_EQUAL: operator.ge,
        BinaryOperator.AND: operator.and_,
        BinaryOperator.OR: operator.or_,
        BinaryOperator.POWER: lambda left, right: wrap(_power(left, right)),
    }
    return rules[which]


def cast(source: Scalar, target: Scalar) -> Callable[[Any], Any]:
    if source.is_float and target.is_integer:
        low, high = target.minimum, target.maximum
        return lambda value: 0 if math.isnan(value) else int(min(max(value, low), high))
    return wrapper(target)


def bitcast(source: Scalar, target: Scalar) -> Callable[[Any], Any]:
    """Which NaN a NaN is, is not defined."""
    return lambda value: from_bits(target, source.to_bits(value))


def atomic(which: AtomicOperator, kind: Scalar) -> Callable[..., Any]:
    """The new value, from the old one and the operands."""
    rules: dict[AtomicOperator, Callable[..., Any]] = {
        AtomicOperator.LOAD: lambda old: old,
        AtomicOperator.ADD: binary(BinaryOperator.ADD, kind),
        AtomicOperator.MIN: min,
        AtomicOperator.MAX: max,
        AtomicOperator.AND: operator.and_,
        AtomicOperator.OR: operator.or_,
        AtomicOperator.XOR: operator.xor,
        AtomicOperator.EXCHANGE: lambda _, new: new,
        AtomicOperator.COMPARE_EXCHANGE: lambda old, expected, new: new if old == expected else old,
    }
    return rules[which]


def subgroup(which: SubgroupOperator, kind: Scalar) -> Callable[[Sequence[Sequence[Any]]], list[Any]]:
    """The result of each lane, from the operands of each. `kind` is the type of the first operand."""
    if which is SubgroupOperator.BALLOT:
        return lambda lanes: [sum(vote << lane for lane, (vote,) in enumerate(lanes))] * SUBGROUP_SIZE
    if which is SubgroupOperator.SHUFFLE:
        return lambda lanes: [lanes[source % SUBGROUP_SIZE][0] for _, source in lanes]
    combine = binary(which.combiner, kind)

    def reduce(lanes: Sequence[Sequence[Any]]) -> list[Any]:
        values = [value for (value,) in lanes]
        while half := len(values) // 2:
            values = list(map(combine, values[:half], values[half:]))
        return values * SUBGROUP_SIZE

    return reduce
