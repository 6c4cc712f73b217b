"""`primitive.bitwise`. A shift or rotation count is taken modulo the width."""

import operator

from headrace import lang as hr
from headrace.ir.types import Scalar
from headrace.lang.generic import BITS, INTEGERS, IS_SIGNED, ONES, T
from headrace.ops.declaration import scalar_op
from headrace.ops.laws import Law

_AND, _OR, _XOR, _NOT = (f"primitive.bitwise.{name}" for name in ("and", "or", "xor", "not"))
_WITH_MASKS = (*INTEGERS, Scalar.BOOL)
_LATTICE = (Law.commutative(), Law.associative(), Law.idempotent())
_COUNTS = [Law.bounded(0, "bits", unary=True)]


def _digits(value: int, kind: Scalar) -> str:
    return f"{value % 2**kind.bits:0{kind.bits}b}"


def _rotated(value: int, count: int, kind: Scalar) -> int:
    digits = _digits(value, kind)
    return int(digits[count % kind.bits :] + digits[: count % kind.bits], 2)


def _inserted(value: int, field: int, offset: int, count: int, kind: Scalar) -> int:
    own, new = _digits(value, kind)[::-1], _digits(field, kind)[::-1]
    return int(
        "".join(new[at - offset] if offset <= at < offset + count else own[at] for at in range(kind.bits))[::-1], 2
    )


@hr.func
def _shift_in_zeros(value: T, count: hr.u32) -> T:
    """Shifts right, whatever the sign."""
    return T(hr.u32(value) >> count) if IS_SIGNED else value >> count


@hr.func
def _low_bits(ones: T, count: hr.u32) -> T:
    return ones if count >= BITS else ~(ones << count)


@scalar_op(
    _AND,
    types=_WITH_MASKS,
    reference=operator.and_,
    laws=[*_LATTICE, Law.identity("ones"), Law.absorbing(0), Law.de_morgan(_NOT, _OR), Law.distributive(_OR)],
)
def bitwise_and(a: T, b: T) -> T:
    """The bits that both have."""
    return a & b


@scalar_op(
    _OR,
    types=_WITH_MASKS,
    reference=operator.or_,
    laws=[*_LATTICE, Law.identity(0), Law.absorbing("ones"), Law.de_morgan(_NOT, _AND), Law.distributive(_AND)],
)
def bitwise_or(a: T, b: T) -> T:
    """The bits that either has."""
    return a | b


@scalar_op(
    _XOR,
    types=_WITH_MASKS,
    reference=operator.xor,
    laws=[Law.commutative(), Law.associative(), Law.identity(0), Law.inverse(_XOR)],
)
def bitwise_xor(a: T, b: T) -> T:
    """The bits that exactly one has."""
    return a ^ b


@scalar_op(_NOT, types=_WITH_MASKS, reference=lambda value, kind: 2**kind.bits - 1 - value, laws=[Law.involution()])
def bitwise_not(value: T) -> T:
    """Every bit flipped."""
    return value ^ T(ONES)


@scalar_op(
    "primitive.bitwise.shift_left",
    types=INTEGERS,
    reference=lambda value, count, kind: value * 2 ** (count % kind.bits),
    laws=[Law.identity(0)],
)
def shift_left(value: T, count: hr.u32) -> T:
    """Shifts by the count modulo the width."""
    return value << count


@scalar_op(
    "primitive.bitwise.shift_right",
    types=INTEGERS,
    reference=lambda value, count, kind: value // 2 ** (count % kind.bits),
    laws=[Law.identity(0)],
)
def shift_right(value: T, count: hr.u32) -> T:
    """Shifts by the count modulo the width, keeping the sign of an `i32`."""
    return value >> count


@scalar_op(
    "primitive.bitwise.rotate_left",
    types=INTEGERS,
    reference=_rotated,
    laws=[Law.identity("bits"), Law.inverse("primitive.bitwise.rotate_right")],
)
def rotate_left(value: T, count: hr.u32) -> T:
    """Bits that leave at the top come back at the bottom."""
    return value << count | _shift_in_zeros(value, -count)


@scalar_op(
    "primitive.bitwise.rotate_right",
    types=INTEGERS,
    reference=lambda value, count, kind: _rotated(value, -count, kind),
    laws=[Law.identity("bits"), Law.inverse("primitive.bitwise.rotate_left")],
)
def rotate_right(value: T, count: hr.u32) -> T:
    """Bits that leave at the bottom come back at the top."""
    return _shift_in_zeros(value, count) | value << -count


@scalar_op(
    "primitive.bitwise.popcount",
    types=INTEGERS,
    reference=lambda value, kind: _digits(value, kind).count("1"),
    laws=_COUNTS,
)
def popcount(value: T) -> hr.u32:
    """The number of set bits."""
    return hr.popcount(value)


@scalar_op(
    "primitive.bitwise.clz",
    types=INTEGERS,
    reference=lambda value, kind: (_digits(value, kind) + "1").index("1"),
    laws=_COUNTS,
)
def clz(value: T) -> hr.u32:
    """The number of leading zeros; the width, for zero."""
    return hr.leading_zeros(value)


@scalar_op(
    "primitive.bitwise.ctz",
    types=INTEGERS,
    reference=lambda value, kind: (_digits(value, kind)[::-1] + "1").index("1"),
    laws=_COUNTS,
)
def ctz(value: T) -> hr.u32:
    """The number of trailing zeros; the width, for zero."""
    return hr.trailing_zeros(value)


@hr.func
def _reverse_word(word: hr.u32) -> hr.u32:
    word = (word & 0x55555555) << 1 | word >> 1 & 0x55555555
    word = (word & 0x33333333) << 2 | word >> 2 & 0x33333333
    word = (word & 0x0F0F0F0F) << 4 | word >> 4 & 0x0F0F0F0F
    word = (word & 0x00FF00FF) << 8 | word >> 8 & 0x00FF00FF
    return word << 16 | word >> 16


@scalar_op(
    "primitive.bitwise.reverse_bits",
    types=INTEGERS,
    reference=lambda value, kind: int(_digits(value, kind)[::-1], 2),
    laws=[Law.involution()],
)
def reverse_bits(value: T) -> T:
    """The bits in the opposite order."""
    # Shift counts wrap, so in a 32-bit type both sides of the `|` are the same reversed word.
    return T(_reverse_word(hr.u32(value))) << 32 | T(_reverse_word(hr.u32(value >> 32)))


@scalar_op(
    "primitive.bitwise.extract_bits",
    types=INTEGERS,
    reference=lambda value, offset, count, kind: int(
        _digits(value, kind)[::-1][offset : offset + count][::-1] or "0", 2
    ),
)
def extract_bits(value: T, offset: hr.u32, count: hr.u32) -> T:
    """`count` bits from bit `offset` up, moved to the bottom and padded with zeros. Bits past the width are zero."""
    return _shift_in_zeros(value, offset) & _low_bits(~T(0), count) if offset < BITS else 0


@scalar_op("primitive.bitwise.insert_bits", types=INTEGERS, reference=_inserted)
def insert_bits(value: T, field: T, offset: hr.u32, count: hr.u32) -> T:
    """Replaces `count` bits from bit `offset` up by the low bits of `field`. Bits past the width are dropped."""
    mask = _low_bits(~T(0), count) << offset if offset < BITS else 0
    return value & ~mask | field << offset & mask
