import base64
import itertools
from contextlib import ExitStack
from unittest import mock

import numpy as np
import pytest

import headrace as hr
from headrace import ops


@pytest.mark.parametrize(
    ("op", "text", "offset"),
    [
        (ops.hex_decode, b"0", 1),
        (ops.hex_decode, b"0g0", 1),
        (ops.hex_decode, b"00" * 150 + b"\xff" * 300, 300),
        (ops.base64_decode, b"Zg=", 3),
        (ops.base64_decode, b"====", 0),
        (ops.base64_decode, b"Zg=g", 3),
        (ops.base64_decode, b"Zh==", 2),
        (ops.base64_decode, b"Zm8==", 4),
        (ops.base64_decode, b"Zm9v" * 75 + b"\n" * 300, 300),
    ],
)
def test_a_refusal_names_the_first_bad_offset_and_writes_nothing(device, op, text, offset):
    out = device.zeros(500, np.uint8)
    with pytest.raises(hr.InputError, match=f"offset {offset}:"):
        op(text, out=out)
    assert not out.numpy().any()


@pytest.mark.parametrize(
    ("op", "encode", "texts"),
    [
        (ops.hex_decode, base64.b16encode, [bytes([48, byte]) for byte in range(256)]),
        (ops.base64_decode, base64.b64encode, [b"AAA" + bytes([byte]) for byte in range(256)]),
        (ops.base64_decode, base64.b64encode, [b"AAAA" + bytes(each) for each in itertools.product(b"AEB=", repeat=4)]),
    ],
)
def test_only_what_an_encoder_writes_is_accepted(op, encode, texts):
    for text in texts:
        try:
            data = base64.b16decode(text, casefold=True) if op is ops.hex_decode else base64.b64decode(text)
        except ValueError:
            data = None
        if data is not None and encode(data) == (text.upper() if op is ops.hex_decode else text):
            assert bytes(op(text)) == data
        else:
            with pytest.raises(hr.InputError):
                op(text)


def test_the_rest_of_a_longer_out_stays_untouched(device):
    out = device.array(np.full(6, ord("."), np.uint8))
    assert bytes(ops.base64_decode(b"Zm9vYg==", out=out).numpy()) == b"foob"
    assert bytes(ops.hex_decode(b"41", out=out).numpy()) == b"A"
    assert bytes(out.numpy()) == b"Aoob.."


def is_utf8(text):
    try:
        text.decode()
    except UnicodeDecodeError:
        return False
    return True


def test_utf8_agrees_with_the_codec_at_the_end_of_every_range():
    seconds = bytes.fromhex("7f 80 8f 90 9f a0 bf c0 c2")
    tails = [b"", b"\x80", b"\xbf\xbf", b"\x7f", b"\x80\xc0", b"\x80\x80\x80"]
    for first, second, tail in itertools.product(range(0x7F, 0x100), seconds, tails):
        text = bytes([first, second]) + tail
        assert ops.utf8_validate(text) is is_utf8(text), text


def test_every_scalar_value_is_valid_utf8():
    assert ops.utf8_validate("".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)])).encode())


def test_utf8_sequences_across_the_end_of_a_chunk(device):
    for padding, length, tail in itertools.product(range(60, 65), range(1, 6), (b"", b"a")):
        text = b"a" * padding + b"\xf0\x9f\x98\x80\x80"[:length] + tail
        assert ops.utf8_validate(text, device=device) is is_utf8(text), text


def matches(text, patterns):
    found = []
    for index, pattern in enumerate(patterns):
        start = -1
        while (start := text.find(pattern, start + 1)) >= 0:
            found.append((start, len(pattern), index))
    return [(start, index) for start, _, index in sorted(found)]


def search(text, patterns, **options):
    return list(zip(*(each.tolist() for each in ops.search(text, patterns, **options)), strict=True))


@pytest.mark.parametrize(("letters", "longest"), [(1, 5), (2, 70), (256, 3)])
def test_search_finds_what_find_does(device, letters, longest):
    rng = np.random.default_rng(letters)
    text = rng.integers(0, letters, 700, np.uint8).tobytes()
    patterns = [text[start:][: rng.integers(1, longest + 1)] for start in rng.integers(0, 700, 10)]
    patterns += [text[-1:], text[:longest], text[270:][:longest], patterns[0]]
    assert search(text, patterns, device=device) == matches(text, patterns)


def test_search_for_many_patterns_of_every_byte():
    rng = np.random.default_rng(0)
    text = rng.bytes(20_000)
    patterns = [text[start:][: rng.integers(1, 9)] for start in rng.integers(0, len(text), 5000)]
    assert search(text, patterns) == matches(text, patterns)


def test_a_changed_pattern_is_not_taken_for_the_kept_one():
    pattern = bytearray(b"a")
    assert search(b"ab", [pattern, b"ab"]) == [(0, 0), (0, 1)]
    assert search(b"ab", [b"aa", b"b"]) == [(1, 1)]
    assert search(b"ab", [pattern]) == [(0, 0)]
    pattern[0] = ord("b")
    assert search(b"ab", [pattern]) == [(1, 0)]


def test_search_writes_into_longer_arrays(device):
    out = np.full(3, 9, np.uint32), np.full(4, 9, np.uint32)
    assert search(b"abb", [b"c", b"b"], out=out, device=device) == [(1, 1), (2, 1)]
    assert [each.tolist() for each in out] == [[1, 2, 9], [1, 1, 9, 9]]


def test_search_refuses_a_bad_out():
    one, other = np.zeros(2, np.uint32), np.zeros(1, np.uint32)
    for out in (one, (one,), (one, one), (one, other)):
        with pytest.raises(hr.InputError, match="`out`"):
            ops.search(b"aa", [b"a"], out=out)


@pytest.mark.parametrize(("patterns", "message"), [([b"a", b""], "row 1"), (b"a", "list of bytes"), (["a"], "row 0")])
def test_search_refuses_bad_patterns(patterns, message):
    with pytest.raises(hr.InputError, match=message):
        ops.search(b"a", patterns)


def test_search_refuses_a_table_past_its_limit():
    with pytest.raises(hr.LimitError, match="268,435,456"):
        ops.search(b"", [bytes(range(256)) * 4049])


@pytest.mark.parametrize("length", [2**15, 2**16, 2**16 + 1])
def test_search_refuses_too_many_matches_even_when_their_count_wraps(length):
    with pytest.raises(hr.LimitError, match="matches"):
        ops.search(b"a" * length, [b"a"] * 2**16, device="cpu")


def test_repeated_calls_allocate_nothing(device):
    text = device.array(np.frombuffer(b"ab" * 100, np.uint8))
    batch = text, device.array(np.array([0, 3, 9], np.uint32))
    data, starts, indices = device.zeros(200, np.uint8), device.zeros(200), device.zeros(200)
    calls = [
        lambda: ops.fnv1a(batch, out=starts),
        lambda: ops.crc32(batch, out=starts),
        lambda: ops.sha256(batch, out=data.view((2, 32))),
        lambda: ops.hex_decode(text, out=data),
        lambda: ops.base64_decode(text, out=data),
        lambda: ops.search(text, [b"ba"], out=(starts, indices)),
    ]
    for call in calls:
        call()
        with ExitStack() as stack:
            for name in ("array", "empty", "zeros"):
                stack.enter_context(mock.patch.object(device, name, side_effect=AssertionError(name)))
            call()
