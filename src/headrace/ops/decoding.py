"""`bytes`: strict hex and base64 (RFC 4648). The text is checked first, so a refusal leaves `out` untouched."""

import base64
import binascii

import numpy as np

from headrace import lang as hr
from headrace.errors import InputError
from headrace.ir.types import Scalar
from headrace.ops.arrays import NONE
from headrace.ops.call import Call, Input
from headrace.ops.conversion import Values
from headrace.ops.declaration import array_op

_NO_DIGIT = 0xFF
_PAD = ord("=")


def _digit_values(device: hr.Device, *alphabets: bytes) -> hr.Array:
    values = np.full(256, _NO_DIGIT, np.uint8)
    for alphabet in alphabets:
        values[list(alphabet)] = range(len(alphabet))
    return device.array(values)


def _hex_values(device: hr.Device) -> hr.Array:
    return _digit_values(device, b"0123456789ABCDEF", b"0123456789abcdef")


def _base64_values(device: hr.Device) -> hr.Array:
    return _digit_values(device, b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")


def _refuse_bad_text(first_bad: int | None, length: int, group: int, advice: str) -> None:
    if first_bad is not None:
        raise InputError(f"`text`, offset {first_bad}: this byte cannot stand here. {advice}")
    if length % group:
        raise InputError(f"`text`, offset {length}: it ends inside a group of {group} characters. {advice}")


@hr.kernel(workgroup_size=256)
def _check_hex(text: hr.In[hr.u8], values: hr.In[hr.u8], first_bad: hr.Out[hr.u32]) -> None:
    """One invocation checks one character."""
    if values[text[hr.global_id()]] == _NO_DIGIT:
        hr.atomic_min(first_bad, 0, hr.global_id())


@hr.kernel(workgroup_size=256)
def _decode_hex(text: hr.In[hr.u8], values: hr.In[hr.u8], data: hr.Out[hr.u8]) -> None:
    """One invocation makes one byte."""
    byte = hr.global_id()
    data[byte] = values[text[2 * byte]] << 4 | values[text[2 * byte + 1]]


@array_op(
    "bytes.hex_decode",
    "(text: u8[]) -> (data: u8[])",
    reference=lambda text: np.frombuffer(binascii.unhexlify(text), np.uint8),
    kernels=[_check_hex, _decode_hex],
    limits="Digits of either case, in pairs, with no prefix or white space. `InputError` names the first bad offset.",
    sample=lambda draw: [draw.rng.choice(np.frombuffer(b"0123456789abcdefABCDEF", np.uint8), 2 * draw.size)],
)
def hex_decode(text: Input, *, out: Values | None = None, device: hr.DeviceLike = None) -> Values:
    """The bytes that hex text stands for."""
    call = Call(device, text, out=out)
    text = call.input(text, "`text`", [Scalar.U8])
    values = call.constant(_hex_values)
    first_bad = call.first_bad_row(_check_hex, text, values, threads=text.size)
    _refuse_bad_text(first_bad, text.size, 2, "Give pairs of hex digits and nothing else.")
    data = call.output(text.size // 2, np.uint8, out)
    call.launch(_decode_hex, text, values, data, threads=data.size)
    return call.result(data)


@hr.kernel(workgroup_size=256)
def _check_base64(
    text: hr.In[hr.u8], values: hr.In[hr.u8], first_pad: hr.Out[hr.u32], first_bad: hr.Out[hr.u32]
) -> None:
    """One invocation checks that one character may follow the one before."""
    position = hr.global_id()
    character, previous, place = text[position], text[max(position, 1) - 1], position % 4
    if character == _PAD:
        hr.atomic_min(first_pad, 0, position)
        spare_bits = 0b1111 if place == 2 else 0b11
        is_allowed = place == 3 if previous == _PAD else place >= 2 and values[previous] & spare_bits == 0
    else:
        is_allowed = previous != _PAD and values[character] != _NO_DIGIT
    if not is_allowed:
        hr.atomic_min(first_bad, 0, position)


@hr.kernel(workgroup_size=256)
def _decode_base64(text: hr.In[hr.u8], values: hr.In[hr.u8], data: hr.Out[hr.u8]) -> None:
    """One invocation makes one byte, from the two characters that hold its bits."""
    group, place = hr.global_id() // 3, hr.global_id() % 3
    position = 4 * group + place
    data[hr.global_id()] = (values[text[position]] << 6 | values[text[position + 1]]) >> 4 - 2 * place


@array_op(
    "bytes.base64_decode",
    "(text: u8[]) -> (data: u8[])",
    reference=lambda text: np.frombuffer(base64.b64decode(bytes(text), validate=True), np.uint8),
    kernels=[_check_base64, _decode_base64],
    limits="The standard alphabet, padded with `=`, with zero spare bits and no white space. "
    "`InputError` names the first bad offset.",
    sample=lambda draw: [np.frombuffer(base64.b64encode(draw.rng.bytes(draw.size)), np.uint8)],
)
def base64_decode(text: Input, *, out: Values | None = None, device: hr.DeviceLike = None) -> Values:
    """The bytes that base64 text stands for."""
    call = Call(device, text, out=out)
    text = call.input(text, "`text`", [Scalar.U8])
    values, first_pad = call.constant(_base64_values), call.scratch(1, fill=NONE)
    first_bad = call.first_bad_row(_check_base64, text, values, first_pad, threads=text.size)
    advice = "Give standard base64, padded with `=`, with zero spare bits and no white space."
    _refuse_bad_text(first_bad, text.size, 4, advice)
    data = call.output(min(int(call.read(first_pad)[0]), text.size) * 3 // 4, np.uint8, out)
    call.launch(_decode_base64, text, values, data, threads=data.size)
    return call.result(data)
