"""Operations and comparisons on intervals, for kernels. The operands are `[a, b]` and `[c, d]`, never empty."""

from headrace import lang as hr
from headrace.analysis.flow.intervals.language import GREATEST, LEAST, Comparison, Operation


@hr.func
def _add(a: hr.i32, b: hr.i32, c: hr.i32, d: hr.i32) -> tuple[hr.i32, hr.i32]:
    """The wrapped sums stay in order unless only one of them wraps, or they span more than all 32-bit values."""
    width = hr.u32(b - a)
    if a + c > b + d or width + hr.u32(d - c) < width:
        return LEAST, GREATEST
    return a + c, b + d


@hr.func
def _hull(first: hr.i32, second: hr.i32, third: hr.i32, fourth: hr.i32) -> tuple[hr.i32, hr.i32]:
    return min(min(first, second), min(third, fourth)), max(max(first, second), max(third, fourth))


@hr.func
def _product_fits(left: hr.i32, right: hr.i32) -> bool:
    return left == 0 or (left * right // left == right and not (left == -1 and right == LEAST))


@hr.func
def _multiply(a: hr.i32, b: hr.i32, c: hr.i32, d: hr.i32) -> tuple[hr.i32, hr.i32]:
    fits = _product_fits(a, c) and _product_fits(a, d) and _product_fits(b, c) and _product_fits(b, d)
    if fits or (a == b and c == d):
        return _hull(a * c, a * d, b * c, b * d)
    return LEAST, GREATEST


@hr.func
def _quotient(dividend: hr.i32, divisor: hr.i32) -> hr.i32:
    floor = dividend // divisor
    return floor + 1 if floor < 0 and floor * divisor != dividend else floor


@hr.func
def _with_sign(low: hr.i32, high: hr.i32, is_negative: bool, least_other: hr.i32) -> tuple[hr.i32, hr.i32]:
    """The part below zero, or the part from `least_other` on. It may be empty."""
    if is_negative:
        return low, min(high, -1)
    return max(low, least_other), high


@hr.func
def _divide(a: hr.i32, b: hr.i32, c: hr.i32, d: hr.i32) -> tuple[hr.i32, hr.i32]:
    wraps = a == LEAST and c <= -1 <= d
    if (c == 0 and d == 0) or (wraps and (a != b or c != d)):
        return LEAST, GREATEST
    low, high = hr.i32(GREATEST), hr.i32(LEAST)
    for sign in range(2):
        first, last = _with_sign(c, d, sign == 0, 1)
        if first <= last:
            least, most = _hull(_quotient(a, first), _quotient(a, last), _quotient(b, first), _quotient(b, last))
            low, high = min(low, least), max(high, most)
    return low, high


@hr.func
def _remainder(a: hr.i32, b: hr.i32, c: hr.i32, d: hr.i32) -> tuple[hr.i32, hr.i32]:
    if c == 0 and d == 0:
        return LEAST, GREATEST
    low, high = _divide(a, b, c, d)
    if low == high and (c == d or low == 0):
        return a - low * c, b - low * c
    # One less than the greatest magnitude of a divisor.
    most = max(~c, max(d, 0) - 1)
    return max(min(a, 0), -most), min(max(b, 0), most)


@hr.func
def _varying_bits(low: hr.i32, high: hr.i32) -> hr.i32:
    """All bits after the prefix that two bounds of one sign share."""
    return 0 if low == high else hr.i32(hr.u32(0xFFFFFFFF) >> hr.leading_zeros(hr.u32(low ^ high)))


@hr.func
def _bitwise(is_and: bool, a: hr.i32, b: hr.i32, c: hr.i32, d: hr.i32) -> tuple[hr.i32, hr.i32]:
    """`&` or `^`, for each choice of the operands' signs."""
    low, high = hr.i32(GREATEST), hr.i32(LEAST)
    for signs in range(4):
        left, left_high = _with_sign(a, b, signs & 1 != 0, 0)
        right, right_high = _with_sign(c, d, signs & 2 != 0, 0)
        if left > left_high or right > right_high:
            continue
        left_free, right_free = _varying_bits(left, left_high), _varying_bits(right, right_high)
        free = left_free | right_free
        if is_and:
            ceiling = min(hr.u32(left_high), hr.u32(right_high))
            least, most = left & right & ~free, hr.i32(min(hr.u32((left | left_free) & (right | right_free)), ceiling))
        else:
            least, most = (left ^ right) & ~free, (left ^ right) | free
        low, high = min(low, least), max(high, most)
    return low, high


@hr.func
def _shift(is_left: bool, a: hr.i32, b: hr.i32, c: hr.i32, d: hr.i32) -> tuple[hr.i32, hr.i32]:
    fewest, most = hr.i32(0), hr.i32(31)
    if c >> 5 == d >> 5:
        fewest, most = c & 31, d & 31
    if not is_left:
        return _hull(a >> fewest, a >> most, b >> fewest, b >> most)
    if (a << most >> most == a and b << most >> most == b) or (a == b and c == d):
        return _hull(a << fewest, a << most, b << fewest, b << most)
    return LEAST, GREATEST


@hr.func
def evaluate(operation: hr.i32, a: hr.i32, b: hr.i32, c: hr.i32, d: hr.i32) -> tuple[hr.i32, hr.i32]:
    """Holds every result, and is a single value if the operands are."""
    low, high = hr.i32(LEAST), hr.i32(GREATEST)
    if operation == Operation.COPY:
        low, high = a, b
    elif operation == Operation.NEGATE:
        low, high = _add(~b, ~a, 1, 1)
    elif operation == Operation.ADD:
        low, high = _add(a, b, c, d)
    elif operation == Operation.SUBTRACT:
        low, high = _add(a, b, -d, -c)
    elif operation == Operation.MULTIPLY:
        low, high = _multiply(a, b, c, d)
    elif operation == Operation.DIVIDE:
        low, high = _divide(a, b, c, d)
    elif operation == Operation.REMAINDER:
        low, high = _remainder(a, b, c, d)
    elif operation == Operation.AND or operation == Operation.XOR:
        low, high = _bitwise(operation == Operation.AND, a, b, c, d)
    elif operation == Operation.OR:
        low, high = _bitwise(True, ~b, ~a, ~d, ~c)
        low, high = ~high, ~low
    elif operation == Operation.SHIFT_LEFT or operation == Operation.SHIFT_RIGHT:
        low, high = _shift(operation == Operation.SHIFT_LEFT, a, b, c, d)
    elif operation == Operation.MINIMUM:
        low, high = min(a, c), min(b, d)
    elif operation == Operation.MAXIMUM:
        low, high = max(a, c), max(b, d)
    return low, high


@hr.func
def _without(low: hr.i32, high: hr.i32, other_low: hr.i32, other_high: hr.i32) -> tuple[hr.i32, hr.i32]:
    if other_low != other_high:
        return low, high
    return low + hr.i32(low == other_low), high - hr.i32(high == other_low)


@hr.func
def assume(
    comparison: hr.i32, a: hr.i32, b: hr.i32, c: hr.i32, d: hr.i32
) -> tuple[bool, hr.i32, hr.i32, hr.i32, hr.i32]:
    """Whether the comparison can hold, and if so the bounds that it leaves to each side."""
    if comparison == Comparison.EQUAL:
        return max(a, c) <= min(b, d), max(a, c), min(b, d), max(a, c), min(b, d)
    if comparison == Comparison.LESS:
        return a < d, a, min(b, d - 1), max(c, a + 1), d
    if comparison == Comparison.LESS_EQUAL:
        return a <= d, a, min(b, d), max(c, a), d
    left_low, left_high = _without(a, b, c, d)
    right_low, right_high = _without(c, d, a, b)
    return not a == b == c == d, left_low, left_high, right_low, right_high
