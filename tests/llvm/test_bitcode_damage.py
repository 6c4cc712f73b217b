import random
from dataclasses import astuple, replace

import numpy as np
import pytest

from headrace.errors import InputError, LimitError
from headrace.llvm import bitcode
from headrace.llvm.bitcode import read_unit
from headrace.llvm.bitcode.bitstream import as_words, decode
from headrace.llvm.bitcode.conversion import convert
from headrace.llvm.bitcode.records import Block, Records, Tag, tag
from headrace.llvm.code import Op
from headrace.llvm.linking import link
from headrace.llvm.source_types import VOID, Members
from headrace.memory.holdings.classes import Classes
from headrace.ops.arrays import NONE
from tests.llvm.bitcode_samples import SMALL_IR, VARIED_C, assembled, compiled, from_c, named


def samples():
    flags = ("-target", "x86_64-linux-gnu")
    return [assembled(SMALL_IR), *(compiled(VARIED_C, *flags, level, "-g", "-fexceptions") for level in ("-O0", "-O2"))]


def is_refused(content):
    """If it is not, every index must be in range, so that no analysis can trip over the result."""
    try:
        code = link([read_unit("bad.bc", content)])
    except (InputError, LimitError) as error:
        message = str(error)
    else:
        values, functions, found = code.values, code.functions, code.initializers
        for column, limit in (
            (values.operands.values, len(values)),
            (np.concatenate([found.owner, found.value, functions.value]), len(values)),
            (values.function[values.function != NONE], len(functions)),
            (values.detail[values.op == Op.FUNCTION], len(functions)),
            (values.block[values.block != NONE], functions.block_starts[-1]),
            (code.block_edges, functions.block_starts[-1]),
            (values.name[values.name != NONE], len(code.names)),
            (values.file[values.file != NONE], len(code.files)),
        ):
            assert (column < limit).all()
        assert (values.operands.counts[values.op == Op.STORE] == 2).all()
        assert (values.file[values.line != 0] != NONE).all()
        assert (values.function[values.block != NONE] != NONE).all()
        return False
    assert "bad.bc" in message
    return True


def with_records(monkeypatch, content, change):
    """Makes the reader see changed records, which reaches further than flipped bits do."""
    records = decode(as_words(content), len(content))
    changed = change(Records(records.tags.copy(), records.starts, records.fields.copy()))
    monkeypatch.setattr(bitcode, "decode", lambda words, size: changed if size == len(content) else decode(words, size))


def test_flipped_bits_are_refused_or_harmless():
    rng, refused = random.Random(1), 0
    for content in samples() * 150:
        damaged = bytearray(content)
        for _ in range(rng.choice([1, 1, 3])):
            damaged[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
        refused += is_refused(bytes(damaged))
    assert 100 < refused < 450


def test_changed_fields_are_refused_or_harmless(monkeypatch):
    rng, refused = random.Random(2), 0

    def change(records):
        for _ in range(3):
            record = rng.randrange(5, len(records.tags) - 1)
            position = min(int(records.starts[record]) + rng.randrange(5), len(records.fields) - 1)
            records.fields[position] = rng.choice([0, 1, rng.randrange(60), 2**31, 2**32 - 1, 2**32, 2**64 - 1])
        return records

    for content in samples() * 150:
        with_records(monkeypatch, content, change)
        refused += is_refused(content)
    assert 100 < refused < 450


def test_every_truncation_is_refused():
    content = assembled(SMALL_IR)
    assert all(is_refused(content[:size]) for size in [0, *range(4, len(content) - 8, 3)])
    wrapped = compiled("int x;", "-target", "arm64-apple-macos13")
    for size in (5, 19, 200):
        with pytest.raises(InputError, match=r"cut short|no bitcode"):
            read_unit("bad.bc", wrapped[:size])


def test_an_unknown_instruction_is_named(monkeypatch):
    def change(records):
        return replace(records, tags=np.where(records.tags == tag(Block.FUNCTION, 46), 0xC63, records.tags))

    with_records(monkeypatch, content := assembled(SMALL_IR), change)
    with pytest.raises(InputError, match=r"odd\.bc cannot be read: an instruction record with code 99 .*clang"):
        read_unit("odd.bc", content)


def producer(text):
    def change(records):
        start = records.starts[np.argmax(records.tags == Tag.PRODUCER)]
        records.fields[start : start + len(text)] = list(text)
        return records

    return change


def test_bitcode_that_is_too_new_says_so(monkeypatch):
    with_records(monkeypatch, content := assembled(SMALL_IR), producer(b"LLVM99."))
    with pytest.raises(InputError, match=r"new\.bc is too new: it is bitcode of LLVM 99.*pip install --upgrade"):
        read_unit("new.bc", content)


@pytest.mark.parametrize("name", [b"LLVM14.", b"APPLE_1"])
def test_old_and_vendor_bitcode_goes_through_llvm(monkeypatch, name):
    content, converted = compiled("\nint count;", "-g"), []
    with_records(monkeypatch, content, producer(name))
    monkeypatch.setattr(
        bitcode, "convert", lambda given, is_text: converted.append(given) or convert(given, is_text=False)
    )
    code = link([read_unit("old.bc", content)])
    assert (converted, code.values.line[named(code, "count")]) == ([content], 2)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x7fELF\x02\x01\x01\0", "neither LLVM bitcode nor textual IR"),
        (b" \n", "it is empty"),
        (b"\ndefine void @f() {\n  jump\n}", "line 3:3: error: expected instruction opcode"),
        # With debug information, LLVM aborts on this instead of reporting it.
        (SMALL_IR.replace("ret ptr %result", "ret ptr %inner").encode(), "does not dominate"),
    ],
)
def test_what_is_not_ir_gets_its_cause(content, cause, capfd):
    with pytest.raises(InputError, match=f"^my file.ll cannot be read: .*{cause}"):
        read_unit("my file.ll", content)
    assert capfd.readouterr().err == ""


def test_two_modules_in_one_file_are_refused():
    content = assembled(SMALL_IR)
    with pytest.raises(InputError, match="2 modules"):
        read_unit("both.bc", content + content[4:])


def test_a_wide_pointer_that_has_lost_its_members_leads_nowhere():
    code = from_c("struct wide { char *start; long length; } text;")
    typing = code.typing
    names = ["&str" if name == "wide" else name for name in typing.names]
    members = Members(*(column[:0] for column in astuple(typing.members)))
    classes = Classes(replace(code, typing=replace(typing, names=names, members=members)))
    assert classes.rust_referents.target[classes.starting("&str")].tolist() == [VOID]
