"""`hash`: one digest for each string of a batch."""

import hashlib
import itertools
import math
import zlib
from collections.abc import Sequence
from functools import reduce

import numpy as np

from headrace import lang as hr
from headrace.ops.conversion import Values
from headrace.ops.declaration import array_op
from headrace.ops.primitive.bitwise import rotate_right
from headrace.ops.samples import Draw
from headrace.ops.strings import Batch, Strings, begin_call, find_descent

_LIMITS = "Under 2 GiB in all. Each string is hashed by one invocation, so a GPU needs many."

_FNV_BASIS = 0x811C9DC5
_FNV_PRIME = 0x01000193
_CRC_POLYNOMIAL = 0xEDB88320
_SHA_ROUNDS = 64


@hr.kernel(workgroup_size=64)
def _fnv1a(strings: Strings, hashes: hr.Out[hr.u32]) -> None:
    """One invocation hashes one string."""
    row, state = hr.global_id(), _FNV_BASIS
    for position in range(strings.offsets[row], strings.offsets[row + 1]):
        state = (state ^ strings.data[position]) * _FNV_PRIME
    hashes[row] = state


def _plain_fnv1a(string: bytes) -> int:
    return reduce(lambda state, byte: (state ^ byte) * _FNV_PRIME % 2**32, string, _FNV_BASIS)


@array_op(
    "hash.fnv1a",
    "(strings: bytes[]) -> (hashes: u32[])",
    reference=lambda strings: np.array(list(map(_plain_fnv1a, strings)), np.uint32),
    kernels=[find_descent, _fnv1a],
    limits=_LIMITS,
)
def fnv1a(strings: Batch, *, out: Values | None = None, device: hr.DeviceLike = None) -> Values:
    """The 32-bit FNV-1a hash of each string.

    `strings` is a list of bytes, or a tuple `(data, offsets)` whose string `i` is `data[offsets[i] : offsets[i + 1]]`.
    """
    call, packed = begin_call(strings, out, device)
    hashes = call.output(len(packed.offsets) - 1, np.uint32, out)
    call.launch(_fnv1a, packed, hashes, threads=len(hashes))
    return call.result(hashes)


def _crc_remainders(device: hr.Device) -> hr.Array:
    """Row `zeros` holds the remainder of each byte followed by that many zero bytes."""
    table, remainders = np.empty((4, 256), np.uint32), np.arange(256, dtype=np.uint32)
    for zeros in range(4):
        for _ in range(8):
            remainders = remainders >> 1 ^ (remainders & 1) * np.uint32(_CRC_POLYNOMIAL)
        table[zeros] = remainders
    return device.array(table)


@hr.kernel(workgroup_size=64)
def _crc32(strings: Strings, remainders: hr.In[hr.u32], checksums: hr.Out[hr.u32]) -> None:
    """One invocation takes one string, four bytes at a step so that the look-ups overlap."""
    row, state = hr.global_id(), 0xFFFFFFFF
    start, end = strings.offsets[row], strings.offsets[row + 1]
    tail = end - (end - start) % 4
    for position in range(start, tail, 4):
        state = (
            remainders[768 + (strings.data[position] ^ state & 0xFF)]
            ^ remainders[512 + (strings.data[position + 1] ^ state >> 8 & 0xFF)]
            ^ remainders[256 + (strings.data[position + 2] ^ state >> 16 & 0xFF)]
            ^ remainders[strings.data[position + 3] ^ state >> 24]
        )
    for position in range(tail, end):
        state = remainders[strings.data[position] ^ state & 0xFF] ^ state >> 8
    checksums[row] = ~state


@array_op(
    "hash.crc32",
    "(strings: bytes[]) -> (checksums: u32[])",
    reference=lambda strings: np.array(list(map(zlib.crc32, strings)), np.uint32),
    kernels=[find_descent, _crc32],
    limits=_LIMITS,
)
def crc32(strings: Batch, *, out: Values | None = None, device: hr.DeviceLike = None) -> Values:
    """The CRC-32 of each string, as in zlib, gzip and PNG. `strings` is as for `fnv1a`."""
    call, packed = begin_call(strings, out, device)
    checksums = call.output(len(packed.offsets) - 1, np.uint32, out)
    call.launch(_crc32, packed, call.constant(_crc_remainders), checksums, threads=len(checksums))
    return call.result(checksums)


def _sha_round_constants(device: hr.Device) -> hr.Array:
    """The first 32 fractional bits of the cube roots of the first primes (FIPS 180-4, 4.2.2)."""
    primes = (number for number in itertools.count(2) if all(number % factor for factor in range(2, number)))
    fractions = [int(math.cbrt(prime) % 1 * 2**32) for prime in itertools.islice(primes, _SHA_ROUNDS)]
    return device.array(np.array(fractions, np.uint32))


@hr.func
def _padded_word(data: hr.In[hr.u8], start: hr.u32, length: hr.u32, first: hr.u32) -> hr.u32:
    """Four bytes, big-endian, of the string followed by a one bit, zeros, and its length in 64 bits."""
    if first + 4 <= length:
        position = start + first
        return data[position] << 24 | data[position + 1] << 16 | data[position + 2] << 8 | data[position + 3]
    last = (length + 8) // 64 * 64 + 60
    if first >= last - 4:
        return length << 3 if first == last else length >> 29
    word = 0
    for offset in range(first, first + 4):
        word = word << 8 | (data[start + offset] if offset < length else 0x80 if offset == length else 0)
    return word


@hr.func
def _store_big_endian(data: hr.Out[hr.u8], first: hr.u32, high: hr.u32, low: hr.u32) -> None:
    for byte in range(4):
        data[first + byte] = high >> 24 - 8 * byte
        data[first + 4 + byte] = low >> 24 - 8 * byte


@hr.kernel(workgroup_size=64)
def _sha256(strings: Strings, round_constants: hr.In[hr.u32], digests: hr.Out[hr.u8]) -> None:
    """One invocation hashes one string. Short names are those of FIPS 180-4, 6.2.2; `wN` is the word N rounds ago."""
    row = hr.global_id()
    start = strings.offsets[row]
    length = strings.offsets[row + 1] - start
    h0, h1, h2, h3 = 0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A
    h4, h5, h6, h7 = 0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19
    for block in range((length + 8) // 64 + 1):
        a, b, c, d, e, f, g, h = h0, h1, h2, h3, h4, h5, h6, h7
        w1 = w2 = w3 = w4 = w5 = w6 = w7 = w8 = w9 = w10 = w11 = w12 = w13 = w14 = w15 = w16 = 0
        for step in range(_SHA_ROUNDS):
            if step < 16:
                word = _padded_word(strings.data, start, length, 64 * block + 4 * step)
            else:
                word = w16 + (rotate_right(w15, 7) ^ rotate_right(w15, 18) ^ w15 >> 3)
                word += w7 + (rotate_right(w2, 17) ^ rotate_right(w2, 19) ^ w2 >> 10)
            w16, w15, w14, w13, w12, w11, w10, w9 = w15, w14, w13, w12, w11, w10, w9, w8
            w8, w7, w6, w5, w4, w3, w2, w1 = w7, w6, w5, w4, w3, w2, w1, word
            t1 = (rotate_right(e, 6) ^ rotate_right(e, 11) ^ rotate_right(e, 25)) + (e & f ^ ~e & g)
            t1 += h + round_constants[step] + word
            t2 = (rotate_right(a, 2) ^ rotate_right(a, 13) ^ rotate_right(a, 22)) + (a & b ^ a & c ^ b & c)
            a, b, c, d, e, f, g, h = t1 + t2, a, b, c, d + t1, e, f, g
        h0, h1, h2, h3, h4, h5, h6, h7 = h0 + a, h1 + b, h2 + c, h3 + d, h4 + e, h5 + f, h6 + g, h7 + h
    _store_big_endian(digests, 32 * row, h0, h1)
    _store_big_endian(digests, 32 * row + 8, h2, h3)
    _store_big_endian(digests, 32 * row + 16, h4, h5)
    _store_big_endian(digests, 32 * row + 24, h6, h7)


def _plain_sha256(strings: Sequence[bytes]) -> Values:
    return np.frombuffer(b"".join(hashlib.sha256(string).digest() for string in strings), np.uint8).reshape(-1, 32)


def _few_strings(draw: Draw) -> Sequence[object]:
    """A block takes the interpreter thousands of steps."""
    return [[draw.rng.bytes(length) for length in draw.rng.integers(0, 130, math.isqrt(draw.size)).tolist()]]


@array_op(
    "hash.sha256",
    "(strings: bytes[]) -> (digests: u8[,])",
    reference=_plain_sha256,
    kernels=[find_descent, _sha256],
    limits=_LIMITS,
    sample=_few_strings,
)
def sha256(strings: Batch, *, out: Values | None = None, device: hr.DeviceLike = None) -> Values:
    """The SHA-256 digest of each string, as a row of 32 bytes. `strings` is as for `fnv1a`."""
    call, packed = begin_call(strings, out, device)
    digests = call.output((len(packed.offsets) - 1, 32), np.uint8, out)
    call.launch(_sha256, packed, call.constant(_sha_round_constants), digests, threads=len(digests))
    return call.result(digests)
