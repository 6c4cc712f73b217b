"""The operators, what they mean on every device, and the types they take and give."""

from enum import Enum

from headrace.ir.types import Scalar


class UnaryOperator(Enum):
    NEGATE = "-"
    """Wraps, on unsigned types too."""
    INVERT = "~"
    NOT = "not"
    POPCOUNT = "popcount"
    LEADING_ZEROS = "leading_zeros"
    """Zero has as many leading zeros, and as many trailing zeros, as its width."""
    TRAILING_ZEROS = "trailing_zeros"
    FLOOR = "floor"
    SQUARE_ROOT = "sqrt"
    CEILING = "ceil"
    ABSOLUTE = "abs"
    """The least value of a signed type stays as it is."""
    EXPONENTIAL = "exp"
    LOGARITHM = "log"
    SINE = "sin"
    COSINE = "cos"


class BinaryOperator(Enum):
    ADD = "+"
    """Integer arithmetic wraps."""
    SUBTRACT = "-"
    MULTIPLY = "*"
    DIVIDE = "/"
    FLOOR_DIVIDE = "//"
    """Rounds to the floor. Division by zero gives 0, and `MIN // -1` gives `MIN`."""
    MODULO = "%"
    """Has the sign of the divisor. Modulo zero gives 0."""
    BIT_AND = "&"
    BIT_OR = "|"
    BIT_XOR = "^"
    SHIFT_LEFT = "<<"
    """The count has any integer type and is taken modulo the width."""
    SHIFT_RIGHT = ">>"
    """Keeps the sign of a signed type."""
    MINIMUM = "min"
    """`right if right < left else left`, which also settles NaN and the two zeros."""
    MAXIMUM = "max"
    """`right if right > left else left`."""
    EQUAL = "=="
    NOT_EQUAL = "!="
    LESS = "<"
    LESS_EQUAL = "<="
    GREATER = ">"
    GREATER_EQUAL = ">="
    AND = "and"
    """Evaluates its right side only when the left does not decide, as does `OR`."""
    OR = "or"
    POWER = "pow"
    """As in C: a negative base needs a whole exponent."""


class AtomicOperator(Enum):
    """All are relaxed and give the old value."""

    LOAD = "load"
    ADD = "add"
    MIN = "min"
    MAX = "max"
    AND = "and"
    OR = "or"
    XOR = "xor"
    EXCHANGE = "exchange"
    COMPARE_EXCHANGE = "compare_exchange"
    """Strong. Its operands are the expected value, then the new one."""

    @property
    def operand_count(self) -> int:
        return {AtomicOperator.LOAD: 0, AtomicOperator.COMPARE_EXCHANGE: 2}.get(self, 1)


class SubgroupOperator(Enum):
    """Each invocation of a subgroup gives its operands, and gets a result. Its *lane* is its number in the subgroup."""

    BALLOT = "ballot"
    """A `u32` whose bit `n` is the `bool` of lane `n`."""
    SHUFFLE = "shuffle"
    """The first operand of the lane that the second names, modulo the subgroup's size."""
    SUM = "sum"
    """Like `MIN` and `MAX`, it combines each lane of the lower half with its peer in the upper, until one is left."""
    MIN = "min"
    MAX = "max"

    @property
    def combiner(self) -> BinaryOperator:
        """Of a reduction."""
        return BinaryOperator.ADD if self is SubgroupOperator.SUM else BinaryOperator(self.value)


INTEGERS = (Scalar.U32, Scalar.I32, Scalar.U64, Scalar.I64)
FLOATS = (Scalar.F32, Scalar.F64)
NUMBERS = (*INTEGERS, *FLOATS)
VALUES = (Scalar.BOOL, *NUMBERS)

BIT_COUNTS = (UnaryOperator.POPCOUNT, UnaryOperator.LEADING_ZEROS, UnaryOperator.TRAILING_ZEROS)
SHIFTS = (BinaryOperator.SHIFT_LEFT, BinaryOperator.SHIFT_RIGHT)
APPROXIMATE: tuple[UnaryOperator | BinaryOperator, ...] = (
    *map(UnaryOperator, ("exp", "log", "sin", "cos")),
    BinaryOperator.POWER,
)
"""No device need round these correctly, so devices agree only within a tolerance."""
COMPARISONS = tuple(map(BinaryOperator, ("==", "!=", "<", "<=", ">", ">=")))

OPERAND_TYPES: dict[UnaryOperator | BinaryOperator, tuple[Scalar, ...]] = {
    **dict.fromkeys((UnaryOperator.NEGATE, UnaryOperator.ABSOLUTE), NUMBERS),
    UnaryOperator.NOT: (Scalar.BOOL,),
    **dict.fromkeys((UnaryOperator.INVERT, *BIT_COUNTS), INTEGERS),
    **dict.fromkeys((*map(UnaryOperator, ("floor", "ceil", "sqrt")), BinaryOperator.DIVIDE, *APPROXIMATE), FLOATS),
    **dict.fromkeys(map(BinaryOperator, ("+", "-", "*", "min", "max", "<", "<=", ">", ">=")), NUMBERS),
    **dict.fromkeys(map(BinaryOperator, ("//", "%", "<<", ">>")), INTEGERS),
    **dict.fromkeys(map(BinaryOperator, ("&", "|", "^")), (Scalar.BOOL, *INTEGERS)),
    **dict.fromkeys(map(BinaryOperator, ("==", "!=")), VALUES),
    **dict.fromkeys(map(BinaryOperator, ("and", "or")), (Scalar.BOOL,)),
}


def result_type(operator: UnaryOperator | BinaryOperator, operand: Scalar) -> Scalar:
    """The type that an operator gives, from that of its first operand."""
    if operator in COMPARISONS:
        return Scalar.BOOL
    return Scalar.U32 if operator in BIT_COUNTS else operand
