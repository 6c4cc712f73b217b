"""`bytes.utf8_validate`. Whether a byte is allowed depends only on the three before it."""

from collections.abc import Sequence

import numpy as np

from headrace import lang as hr
from headrace.ir.types import Scalar
from headrace.ops.call import Call, Input
from headrace.ops.declaration import array_op
from headrace.ops.samples import Draw

_CHUNK_BYTES = 64


@hr.func
def _may_follow(third_last: hr.u32, second_last: hr.u32, last: hr.u32, byte: hr.u32) -> bool:
    """The Unicode Standard, table 3-7."""
    if last < 0xC0 and second_last < 0xE0 and third_last < 0xF0:
        return byte < 0x80 or 0xC2 <= byte <= 0xF4
    lowest = 0xA0 if last == 0xE0 else 0x90 if last == 0xF0 else 0x80
    highest = 0x9F if last == 0xED else 0x8F if last == 0xF4 else 0xBF
    return lowest <= byte <= highest


@hr.kernel(workgroup_size=64)
def _find_ill_formed(text: hr.In[hr.u8], found: hr.Out[hr.u32]) -> None:
    """One invocation checks one chunk. The last chunk also checks that a new character could follow the text."""
    start = hr.global_id() * _CHUNK_BYTES
    third_last = second_last = last = 0
    if start > 0:
        third_last, second_last, last = text[start - 3], text[start - 2], text[start - 1]
    is_valid = True
    for position in range(start, min(start + _CHUNK_BYTES, len(text))):
        byte = text[position]
        is_valid = _may_follow(third_last, second_last, last, byte) and is_valid
        third_last, second_last, last = second_last, last, byte
    if not is_valid or (start + _CHUNK_BYTES >= len(text) and not _may_follow(third_last, second_last, last, 0)):
        hr.atomic_or(found, 0, 1)


def _sample(draw: Draw) -> Sequence[object]:
    """Characters of every length, cut off at the size, which may be inside one."""
    points = draw.rng.integers(0, draw.rng.choice([0x80, 0x800, 0xD800, 0x110000], draw.size))
    return [np.frombuffer("".join(map(chr, points)).encode(errors="ignore")[: draw.size], np.uint8)]


@array_op(
    "bytes.utf8_validate",
    "(text: u8[]) -> (is_valid: bool)",
    reference=lambda text: bytes(text).decode(errors="ignore").encode() == bytes(text),
    kernels=[_find_ill_formed],
    limits="At most 2 GiB.",
    sample=_sample,
)
def utf8_validate(text: Input, *, device: hr.DeviceLike = None) -> bool:
    """Whether the bytes are well-formed UTF-8: no overlong form, surrogate, value past U+10FFFF or cut-off sequence."""
    call = Call(device, text)
    text, found = call.input(text, "`text`", [Scalar.U8]), call.scratch(1, fill=0)
    call.launch(_find_ill_formed, text, found, threads=-(-text.size // _CHUNK_BYTES))
    return not call.read(found)[0]
