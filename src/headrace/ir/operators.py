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
    """Keeps the sign of an `i32`."""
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


INTEGERS = (Scalar.U32, Scalar.I32, Scalar.U64)
NUMBERS = (*INTEGERS, Scalar.F32)
VALUES = (Scalar.BOOL, *NUMBERS)

BIT_COUNTS = (UnaryOperator.POPCOUNT, UnaryOperator.LEADING_ZEROS, UnaryOperator.TRAILING_ZEROS)
SHIFTS = (BinaryOperator.SHIFT_LEFT, BinaryOperator.SHIFT_RIGHT)
COMPARISONS = tuple(map(BinaryOperator, ("==", "!=", "<", "<=", ">", ">=")))

OPERAND_TYPES: dict[UnaryOperator | BinaryOperator, tuple[Scalar, ...]] = {
    UnaryOperator.NEGATE: NUMBERS,
    UnaryOperator.NOT: (Scalar.BOOL,),
    **dict.fromkeys((UnaryOperator.INVERT, *BIT_COUNTS), INTEGERS),
    **dict.fromkeys((UnaryOperator.FLOOR, UnaryOperator.SQUARE_ROOT, BinaryOperator.DIVIDE), (Scalar.F32,)),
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
