"""Sets as `uint32` words: member `v` is bit `v % 32` of word `v // 32`, and unused tail bits are zero."""

from headrace import lang as hr
from headrace.errors import InputError
from headrace.ir.types import Scalar
from headrace.ops.call import Call, Input

_WORDS = (Scalar.U32,)


@hr.kernel
def _last_word(words: hr.In[hr.u32], last: hr.Out[hr.u32]) -> None:
    """One invocation fetches it, so that the rest stays on the device."""
    last[0] = words[len(words) - 1]


def checked_bitset(call: Call, given: Input, bit_count: int, role: str) -> hr.Array:
    """Refuses a wrong number of words, and a set tail bit."""
    words, count = call.input(given, role, _WORDS), -(-bit_count // 32)
    if words.size != count:
        raise InputError(f"{role} has {words.size} words, but {bit_count} nodes take {count} word(s). Give that many.")
    if bit_count % 32:
        call.launch(_last_word, words, last := call.scratch(1), threads=1)
        if tail := int(call.read(last)[0]) >> bit_count % 32:
            bit = bit_count + (tail & -tail).bit_length() - 1
            raise InputError(f"{role} has bit {bit} set, but there are only {bit_count} nodes. Clear the tail bits.")
    return words
