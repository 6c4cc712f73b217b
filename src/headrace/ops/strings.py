"""A batch of byte strings, packed end to end."""

from collections.abc import Iterable

from headrace import lang as hr
from headrace.errors import InputError
from headrace.ir.types import Scalar
from headrace.ops.arrays import Words, starts_of
from headrace.ops.call import Call, Input

Bytes = bytes | bytearray | memoryview
Batch = Iterable[Bytes] | tuple[Input, Input]


@hr.struct
class Strings:
    """String `i` is `data[offsets[i] : offsets[i + 1]]`."""

    data: hr.In[hr.u8]
    offsets: hr.In[hr.u32]


@hr.kernel(workgroup_size=256)
def find_descent(offsets: hr.In[hr.u32], first_row: hr.Out[hr.u32]) -> None:
    """One invocation checks that one string does not end before it starts."""
    row = hr.global_id() + 1
    if offsets[row] < offsets[row - 1]:
        hr.atomic_min(first_row, 0, row)


def joined(strings: object, role: str) -> tuple[bytes, Words]:
    """The data and the offsets of a list of byte strings."""
    if isinstance(strings, Bytes | str) or not isinstance(strings, Iterable):
        raise InputError(f"{role} is a {type(strings).__name__}. Give a list of bytes.")
    items = list(strings)
    if not set(map(type, items)) <= {bytes, bytearray}:
        for row, item in enumerate(items):
            if not isinstance(item, Bytes):
                raise InputError(f"{role}, row {row}: found a {type(item).__name__}. Give bytes.")
        # The length of a memoryview counts its elements, which may be wider than bytes.
        items = list(map(bytes, items))
    offsets = starts_of(list(map(len, items)), "bytes")
    return b"".join(items), offsets


def begin_call(batch: Batch, out: object, device: hr.DeviceLike) -> tuple[Call, Strings]:
    """A call on a list of byte strings or on a `(data, offsets)` pair, and its checked argument."""
    is_pair = isinstance(batch, tuple) and len(batch) == 2 and not isinstance(batch[1], Bytes | str)
    given_data, given_offsets = batch if is_pair else joined(batch, "`strings`")
    call = Call(device, given_data, given_offsets, out=out)
    data = call.input(given_data, "`data`", [Scalar.U8])
    offsets = call.indices(given_offsets, data.size + 1, "`offsets`")
    if not offsets.size:
        raise InputError("`offsets` is empty. Give the start of each string, and then the end of the last.")
    if (row := call.first_bad_row(find_descent, offsets, threads=offsets.size - 1)) is not None:
        raise InputError(f"`offsets`, row {row}: the value is less than the one before. Give them in ascending order.")
    return call, Strings(data, offsets)
