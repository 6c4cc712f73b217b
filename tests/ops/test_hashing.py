import hashlib
import zlib

import numpy as np
import pytest

import headrace as hr
from headrace import ops
from headrace.ops.hashing import _padded_word

HASHES = [ops.fnv1a, ops.crc32, ops.sha256]


def test_every_length_up_to_three_blocks(device):
    rng = np.random.default_rng(0)
    strings = [rng.bytes(length) for length in range(0, 193, 17 if device.name == "reference" else 1)]
    assert ops.crc32(strings, device=device).tolist() == list(map(zlib.crc32, strings))
    assert list(map(bytes, ops.sha256(strings, device=device))) == [hashlib.sha256(each).digest() for each in strings]


def test_the_padding_of_a_string_whose_length_in_bits_needs_two_words(device):
    @hr.kernel
    def padding(data: hr.In[hr.u8], length: hr.u32, words: hr.Out[hr.u32]) -> None:
        words[hr.global_id()] = _padded_word(data, 0, length, length + 4 * hr.global_id())

    length, words = 2**30 + 2**29 + 48, np.zeros(4, np.uint32)
    padding.launch(np.zeros(1, np.uint8), length, words, threads=4, device=device)
    assert words.astype(">u4").tobytes() == b"\x80" + bytes(7) + (8 * length).to_bytes(8)


@pytest.mark.parametrize("op", HASHES)
def test_a_pair_gives_what_the_list_gives(device, op):
    expected = op([b"ab", b"", b"cde"], device="cpu")
    data, offsets = np.frombuffer(b"..abcde.", np.uint8), np.array([2, 4, 4, 7], np.int32)
    assert np.array_equal(op((data, offsets), device=device), expected)
    assert np.array_equal(op((device.array(data), device.array(offsets))).numpy(), expected)
    out = np.zeros_like(expected)
    assert op((data, offsets), out=out, device=device) is out
    assert np.array_equal(out, expected)


def test_any_iterable_of_bytes_is_a_batch():
    strings = [b"ab", bytearray(b"c"), memoryview(np.arange(2, dtype=np.uint32))]
    assert ops.crc32(iter(strings)).tolist() == list(map(zlib.crc32, strings))
    assert ops.crc32((b"ab", b"\0\1")).tolist() == [zlib.crc32(b"ab"), zlib.crc32(b"\0\1")]


@pytest.mark.parametrize(
    ("offsets", "message"),
    [([], "is empty"), ([0, 4], "row 1: .* out of range"), ([-1, 2], "row 0"), ([0, 3, 2, 1], "row 2: .* less than")],
)
def test_bad_offsets_are_refused(device, offsets, message):
    data, offsets = np.zeros(3, np.uint8), np.array(offsets, np.int32)
    for pair in ((data, offsets), (device.array(data), device.array(offsets))):
        with pytest.raises(hr.InputError, match=message):
            ops.fnv1a(pair, device=device)


@pytest.mark.parametrize("strings", [b"abc", "abc", None, ["abc"], [b"a", 3], ("a", "b"), ([256], [0, 1])])
def test_what_is_no_batch_is_refused(strings):
    with pytest.raises(hr.InputError):
        ops.crc32(strings)
