"""The machine's operators, as kernel functions."""

from headrace import lang as hr
from headrace.relations.engine.machine import BASE_BITS, LANES, Operator


@hr.func
def _power(base: hr.u32, exponent: hr.u32) -> hr.u32:
    result = 1
    for bit in range(32 - hr.leading_zeros(exponent)):
        result *= base if exponent >> bit & 1 != 0 else 1
        base *= base
    return result


@hr.func
def _negative(value: hr.u32, sign: hr.u32) -> hr.u32:
    """All ones for a negative number, so that `(value ^ negative) - negative` is its magnitude."""
    return 0 - ((value & sign) >> 31)


@hr.func
def compute(operator: hr.u32, sign: hr.u32, left: hr.u32, right: hr.u32) -> hr.u32:
    """`sign` is the sign bit, or 0 for unsigned numbers. Division truncates, as in C."""
    value = 0
    if operator <= Operator.AND_NOT:
        value = left & (right ^ 0 - operator)
    elif operator == Operator.SHIFT_LEFT:
        value = left << right
    elif operator == Operator.SHIFT_RIGHT:
        value = (left ^ _negative(left, sign)) >> right ^ _negative(left, sign)
    elif operator == Operator.LANE:
        value = hr.u32(left & BASE_BITS == right & BASE_BITS) << right % LANES
    elif operator <= Operator.XOR:
        value = left | right if operator == Operator.OR else left ^ right
    elif operator <= Operator.NOT_EQUAL:
        value = hr.u32((left == right) == (operator == Operator.EQUAL))
    elif operator <= Operator.AT_MOST:
        value = hr.u32(left ^ sign < right ^ sign if operator == Operator.LESS else left ^ sign <= right ^ sign)
    elif operator <= Operator.MAXIMUM:
        value = left if (left ^ sign < right ^ sign) == (operator == Operator.MINIMUM) else right
    elif operator <= Operator.SUBTRACT:
        value = left + right if operator == Operator.ADD else left - right
    elif operator == Operator.MULTIPLY:
        value = left * right
    elif operator == Operator.DIVIDE:
        above, below = _negative(left, sign), _negative(right, sign)
        value = (((left ^ above) - above) // ((right ^ below) - below) ^ above ^ below) - (above ^ below)
    elif right & sign == 0 or left + 1 <= 2:
        # A negative power of anything but 1 and -1 is a fraction.
        value = _power(left, right)
    return value
