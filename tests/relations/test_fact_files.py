from unittest import mock

import numpy as np
import pytest

from headrace.errors import InputError, LimitError
from headrace.relations.columns import Symbols, Tuples
from headrace.relations.fact_files import FactFile, read_facts
from headrace.relations.fact_text import formatting, reader, symbols
from headrace.relations.reading import parse_rules

NUMBERS = [0, 9, 10, -1, 9999999, 10000000, 99999999, 100000000, 999999999, 1000000000, 2**31 - 1, -(2**31)]
TEXTS = ["", " two  words ", '"quoted"', "1234567", "12345678", "123456789", "naïve", "名前", "a\x0bb\u2028", "x" * 41]


def rules(columns, parameters=""):
    return parse_rules(f".decl r({columns}) .input r({parameters}) .output r({parameters})")


def read(folder, content, columns, parameters=""):
    (folder / "r.facts").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_facts(rules(columns, parameters), folder)["r"]


def rows_of(tuples):
    return list(map(tuple, tuples.as_array().tolist()))


def written(tuples, columns, parameters=""):
    program = rules(columns, parameters)
    return b"".join(map(bytes, FactFile(program.outputs[0], program.declarations["r"], tuples).blocks())).decode()


def lines(rows, delimiter="\t"):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def of_symbols(*texts):
    return Tuples(len(texts), [Symbols(np.arange(len(texts), dtype=np.uint32), texts)])


def check_round_trip(folder, rows, columns, delimiter="\t"):
    parameters = "" if delimiter == "\t" else f'delimiter="{delimiter}"'
    tuples = read(folder, lines(rows, delimiter), columns, parameters)
    assert rows_of(tuples) == rows
    assert written(tuples, columns, parameters) == lines(rows, delimiter)


def check_small_chunks(folder, rng, delimiter="\t"):
    """Chunks, blocks and the first table are so small that a few rows need many of each."""
    with (
        mock.patch.object(reader, "_CHUNK_BYTES", 100),
        mock.patch.object(symbols, "_EXPECTED_SYMBOLS", 1),
        mock.patch.object(formatting, "_BLOCK_BYTES", 150),
    ):
        texts, numbers = rng.choice(TEXTS, 40).tolist(), rng.choice(NUMBERS, 40).tolist()
        mixed = [(text, number, number % 2**32, f"s{number}") for text, number in zip(texts, numbers, strict=True)]
        check_round_trip(folder, mixed, "a: symbol, b: number, c: unsigned, d: symbol", delimiter)
        plain = list(map(tuple, (rng.integers(0, 10**8, (40, 2)) // 10 ** rng.integers(0, 8, (40, 2))).tolist()))
        check_round_trip(folder, [*plain, (123456789, -5), *plain], "a: number, b: number", delimiter)


@pytest.mark.parametrize("delimiter", ["\t", ",", "::", "→"])
def test_rows_come_back_as_they_were_across_chunks(tmp_path, delimiter):
    for seed in range(3):
        check_small_chunks(tmp_path, np.random.default_rng(seed), delimiter)


def test_large_files_come_back_as_they_were(tmp_path):
    values = np.random.default_rng(0).integers(0, 2**32, 60_000).tolist()
    check_round_trip(tmp_path, [(f"symbol {value % 50_000}", value) for value in values], "a: symbol, b: unsigned")


@pytest.mark.parametrize("columns", ["a: symbol", "a: number", "a: number, b: symbol", "a: symbol, b: unsigned"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text + "\n",
        lambda text: text[:-1],
        lambda text: "\ufeff" + (text + "\n\n").replace("\n", "\r\n"),
    ],
)
def test_line_endings_and_a_byte_order_mark_change_nothing(tmp_path, columns, save):
    clean = lines([value] * columns.count(":") for value in (1, 22, 333))
    assert rows_of(read(tmp_path, save(clean), columns)) == rows_of(read(tmp_path, clean, columns))
    assert read(tmp_path, save(clean), columns).count == 3


def test_empty_line_is_the_empty_symbol_only_in_a_lone_column_and_not_at_the_end(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "_CHUNK_BYTES", 2)
    assert rows_of(read(tmp_path, "\na\n\n\n\nb" + "\n" * 9, "a: symbol")) == [
        (each,) for each in ("", "a", "", "", "", "b")
    ]
    assert rows_of(read(tmp_path, "\na\tb\n\n\t\n", "a: symbol, b: symbol")) == [("a", "b"), ("", "")]


@pytest.mark.parametrize("content", ["", "\n", "\ufeff"])
def test_empty_file_has_no_rows(tmp_path, content):
    for columns in ("", "a: symbol", "a: number, b: symbol"):
        tuples = read(tmp_path, content, columns)
        assert (tuples.count, written(tuples, columns)) == (0, "")


def test_relation_without_columns_is_a_pair_of_brackets(tmp_path):
    assert written(read(tmp_path, "()\r\n()\n", ""), "") == "()\n"
    with pytest.raises(InputError, match=r"r.facts:2: `r` has no columns"):
        read(tmp_path, "()\nfalse\n", "")


def test_numbers_may_have_a_sign_a_base_and_spaces(tmp_path):
    tuples = read(tmp_path, "+7\t0xfF\n -007 \t0b101\n-0x80000000\t4294967295\n", "a: number, b: unsigned")
    assert rows_of(tuples) == [(7, 255), (-7, 5), (-(2**31), 2**32 - 1)]


def test_header_is_skipped_and_written(tmp_path):
    shape = "from: number, to: number", 'headers=true, delimiter=","'
    assert written(read(tmp_path, "\ufeffx,y\r\n1,2\r\n", *shape), *shape) == "from,to\n1,2\n"
    with pytest.raises(InputError, match=r"r.facts:3: "):
        read(tmp_path, "x,y\n1,2\n3\n", *shape)
    with pytest.raises(InputError, match=r"r.facts:1: .*carriage return"):
        read(tmp_path, "x,y\r1,2\r", *shape)


def test_files_share_codes_in_the_order_of_first_appearance(tmp_path):
    for name, content in {"r.facts": "z\ty\nx\tz\n", "s.facts": "w\n", "more.txt": "y\n"}.items():
        (tmp_path / name).write_text(content)
    program = parse_rules(
        '.decl r(a: symbol, b: symbol) .decl s(a: symbol) .input r, s .input s(filename="more.txt") .output r, s'
    )
    facts = read_facts(program, tmp_path)
    columns = [*facts["r"].columns, *facts["s"].columns]
    assert [column.codes.tolist() for column in columns] == [[0, 2], [1, 0], [3, 1]]
    assert columns[0].texts == ["z", "y", "x", "w"]
    assert all(column.texts is columns[0].texts for column in columns)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"1\t2", r"has 2 columns, and `r\(a, b, c\)` has 3. Put a tab"),
        (b"1\t2\tx\t", "has 4 columns"),
        (b"1,2,x", "has 1 column, .*delimiter"),
        (b"\t2\tx", "'' in column `a` of `r` is no integer"),
        *(
            (cell + b"\t2\tx", "in column `a` of `r` is no integer")
            for cell in b"1.5 1,000 - 0x 0b2 1e3 0xg 1: /".split()
        ),
        (b"a\tb\tc", "headers=true"),
        (b"2147483648\t2\tx", "outside the range of `number`"),
        (b"-2147483649\t2\tx", "outside the range of `number`"),
        (b"1\t-1\tx", "column `b` of `r` is outside the range of `unsigned`"),
        (b"1\t18446744073709551617\tx", "outside the range of `unsigned`"),
        (b"1\t2\tcaf\xe9", "not text in UTF-8. Save"),
        ("1\t2\tx".encode("utf-16"), "not text in UTF-8"),
        (b"1\t2\tx\0", "zero byte"),
        (b"1\t2\tx\r3\t4\ty", "carriage return"),
    ],
)
def test_damaged_row_names_its_line_and_the_cause(tmp_path, monkeypatch, line, cause):
    monkeypatch.setattr(reader, "_CHUNK_BYTES", 40)
    with pytest.raises(InputError, match=rf"r.facts:21: .*{cause}"):
        read(tmp_path, b"1\t2\tx\n\n" * 10 + line + b"\n1\t2\tx\n", "a: number, b: unsigned, c: symbol")


@pytest.mark.parametrize("line", [b"1", b"1\t2\t3", b"1\t", b"1\t2:", b"1\t/2", b"1\t\xb2"])
def test_damaged_row_among_plain_numbers_is_refused(tmp_path, line):
    with pytest.raises(InputError, match=r"r.facts:2: "):
        read(tmp_path, b"1\t2\n" + line + b"\n1\t2\n", "a: number, b: number")


def test_missing_file_and_folder_are_named(tmp_path):
    with pytest.raises(InputError, match=r"r.facts: the rows of `r` cannot be read: No such file.*filename"):
        read_facts(rules("a: number"), tmp_path)
    with pytest.raises(InputError, match="nowhere is no folder"):
        read_facts(rules("a: number"), tmp_path / "nowhere")


def test_line_past_the_limit_is_refused(tmp_path):
    assert read(tmp_path, "x" * reader.MOST_LINE_BYTES, "a: symbol").count == 1
    with pytest.raises(LimitError, match="limit of 2 MiB"):
        read(tmp_path, "x" * 2 * reader.MOST_LINE_BYTES, "a: symbol")


@pytest.mark.parametrize(
    ("symbol", "parameters", "cause"),
    [
        ("a\tb", "", "the delimiter"),
        ("a\n", "", "a newline"),
        ("a\r", "", "a carriage return"),
        ("a,b", 'delimiter=","', "the delimiter"),
        ("a:", 'delimiter="::"', "the delimiter"),
    ],
)
def test_symbol_that_would_not_be_read_back_is_refused_if_a_row_holds_it(symbol, parameters, cause):
    with pytest.raises(InputError, match=f"`r` cannot be written as r.csv: .* holds {cause}"):
        written(of_symbols("fine", symbol), "a: symbol", parameters)
    unused = Tuples(1, [Symbols(np.zeros(1, np.uint32), ["fine", symbol])])
    assert written(unused, "a: symbol", parameters) == "fine\n"


def test_delimiter_that_a_number_could_hold_is_refused():
    with pytest.raises(InputError, match="part of a number"):
        written(Tuples(1, [np.array([1]), np.array([-2])]), "a: number, b: number", 'delimiter="-"')
