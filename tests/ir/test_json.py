"""Programs round-trip through JSON, and a bad file gets one of our own errors."""

import contextlib
import json
import math
import struct
from pathlib import Path
from random import Random

import numpy as np
import pytest

import headrace as hr
from headrace import ir
from headrace.ir import nodes, serialization
from tests.ir.support import INCREMENT, ONE, TRUE, ZERO, add, program, when
from tests.ir.test_limits import chain, nest
from tests.lang.support import run

SAMPLE = Path(__file__).with_name("version_1.json").read_text()
"""Never rewrite this file: it stands for those that users have saved."""


def document(*records):
    return json.dumps({"format": "headrace-ir", "version": 1, "files": [], "nodes": records})


LATER = Path(__file__).with_name("version_1_axes.json").read_text()


def test_version_1_sample_loads_and_runs(device):
    loaded = ir.from_json(SAMPLE)
    assert run(hr.Kernel(loaded), device, 5, size=4, threads=4) == [40, 41, 42, 43]
    assert loaded.entry.location == ("sample.py", 11)


def test_the_sample_of_later_tags_and_optional_keys_runs_and_is_written_alike(capsys):
    program, out = ir.from_json(LATER), np.zeros((1, 32))
    hr.Kernel(program).launch(out, threads=(1, 32), device="reference")
    assert (out.tolist(), capsys.readouterr().out) == ([[64.0 + column for column in range(32)]], "last 31\n")
    assert ir.to_json(program) == LATER


def test_version_1_samples_have_every_tag_and_every_node_has_a_tag():
    assert {record["tag"] for text in (SAMPLE, LATER) for record in json.loads(text)["nodes"]} == set(
        serialization._TAGS
    )
    kinds = {each for each in vars(nodes).values() if isinstance(each, type) and issubclass(each, nodes.Node)}
    assert kinds - set(serialization._TAG_OF) == {nodes.Node, nodes.FixedArray}


@pytest.mark.parametrize("encoding", [None, "utf-8", "utf-16"])
def test_byte_order_mark_and_crlf_are_accepted(encoding):
    text = "\ufeff" * (encoding != "utf-16") + SAMPLE.replace("\n", "\r\n")
    assert ir.from_json(text.encode(encoding) if encoding else text) == ir.from_json(SAMPLE)


PAYLOAD = struct.unpack(">d", bytes.fromhex("7ff8002000000000"))[0]


@pytest.mark.parametrize(
    "value", [2**64 - 1, 2**53 + 1, True, 0.1, -0.0, math.inf, -math.inf, math.nan, -math.nan, PAYLOAD]
)
def test_constants_are_exact_in_strict_json(value):
    constant = ir.Constant({int: "u64", bool: "bool", float: "f32"}[type(value)], value)
    text = ir.to_json(program(ir.Assign("i", constant)))
    through_doubles = json.loads(text, parse_int=lambda digits: int(float(digits)), parse_constant=pytest.fail)
    found = ir.from_json(json.dumps(through_doubles)).entry.body[0].value.value
    assert (repr(found), struct.pack("d", found)) == (repr(value), struct.pack("d", value))


def test_programs_at_the_limits_round_trip():
    value = ONE
    for _ in range(127):
        value = add(value, ONE)
    ifs = [lambda inner: when(TRUE, inner)]
    deepest = nest(ir.Prelude((nest(ir.Return(), 127, ifs),)), 64, ifs)
    for each in (
        program(deepest, nest(ir.Assign("i", value), 64)),
        chain(32, nesting=64),
        program(*[INCREMENT] * 100_000),
    ):
        assert ir.validate(each) == []
        assert ir.format_program(ir.from_json(ir.to_json(each))) == ir.format_program(each)


BLOCKS = [{"tag": "break"}, *({"tag": "block", "body": [position]} for position in range(600))]
DOUBLING = [{"tag": "break"}, *({"tag": "block", "body": [position] * 2} for position in range(60))]


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("", hr.InputError, "line 1 column 1"),
        (SAMPLE[:500], hr.InputError, "not JSON"),
        (b"\xff\xff\xff\xff", hr.InputError, "not JSON"),
        ("9" * 5000, hr.InputError, "not JSON"),
        (Path("program.json"), hr.InputError, "file's contents"),
        ("[]", hr.InputError, "no program"),
        (SAMPLE.replace('"version": 1', '"version": 2'), hr.InputError, "`version` is 2.*Upgrade"),
        (document(), hr.InputError, "`program`"),
        (document({"tag": "goto"}), hr.InputError, r"nodes\[0\].*'goto'"),
        (document({"tag": "loop"}), hr.InputError, "`body` is missing"),
        (document({"tag": "break", "to": 1}), hr.InputError, "'to' is unknown"),
        (document({"tag": "loop", "body": [0]}), hr.InputError, "earlier node"),
        (document({"tag": "break", "at": [0, 1]}), hr.InputError, "`at`"),
        (document({"tag": "constant", "type": "f32", "value": math.nan}), hr.InputError, "bare NaN"),
        (document({"tag": "break"}, {"tag": "return", "values": [0]}), hr.InputError, r"nodes\[1\].*Return.values"),
        ("[" * 1_000_000, hr.LimitError, "too deep"),
        (document(*BLOCKS), hr.LimitError, r"nodes\[512\].*512 deep"),
        (document(*DOUBLING), hr.LimitError, "8,000,000 nodes"),
    ],
    ids=lambda value: str(value)[-16:],
)
def test_bad_file_is_refused(text, kind, message):
    with pytest.raises(kind, match=message):
        ir.from_json(text)


def test_what_could_not_be_read_is_not_written(monkeypatch):
    with pytest.raises(hr.LimitError, match="512 deep"):
        ir.to_json(program(nest(INCREMENT, 10_000)))
    monkeypatch.setattr(serialization, "MAX_BYTES", 100)
    for action in (lambda: ir.from_json(SAMPLE), lambda: ir.to_json(program(ir.Assign("i", ZERO)))):
        with pytest.raises(hr.LimitError, match="limit is 100 bytes"):
            action()


def with_damaged_bytes(random):
    text = bytearray(SAMPLE.encode())
    start = random.randrange(len(text))
    text[start : start + random.choice((0, 1, 1, 30))] = random.choice((b"", b"0", b"-", b'"', random.randbytes(1)))
    return bytes(text)


def with_damaged_value(random):
    damaged = json.loads(SAMPLE)
    record = random.choice([damaged, *damaged["nodes"]])
    borrowed = random.choice(list(random.choice(damaged["nodes"]).values()))
    odd = [None, True, -1, 1.5, 10**30, "", "nan:", [], [[]], [None, None], {}, {"element": [], "access": {}}]
    record[random.choice(list(record))] = random.choice((borrowed, random.randrange(40), random.choice(odd)))
    return json.dumps(damaged)


@pytest.mark.parametrize("damage", [with_damaged_bytes, with_damaged_value])
def test_damaged_sample_loads_or_raises_our_own_error(damage):
    for seed in range(1000):
        with contextlib.suppress(hr.InputError, hr.LimitError, hr.KernelError):
            ir.optimize(ir.from_json(damage(Random(seed))))
