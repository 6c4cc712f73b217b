import os

import pytest

from headrace.report.sources import Sources


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_lines_are_read_however_the_file_was_saved(tmp_path, encoding, ending):
    file, lines = tmp_path / "größe 1.c", ["/* é € */", "\f", "f();"]
    file.write_bytes(ending.join(lines).encode(encoding))
    assert [Sources().line(str(file), number) for number in range(5)] == [None, *lines, None]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_a_column_in_bytes_becomes_an_index(tmp_path, encoding):
    file, text = tmp_path / "a.c", "/* éé */ f();"
    file.write_text(text, encoding)
    assert Sources().offset(str(file), 1, file.read_bytes().index(b"f") + 1) == text.index("f")
    assert Sources().offset(str(file), 1, 99) is None


def test_what_is_no_file_has_no_lines(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name in ["absent.c", "pipe", ".", "x" * 5000, "a\0b"]:
        assert Sources().line(str(tmp_path / name), 1) is None
