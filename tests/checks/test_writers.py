"""`program.writers`, and the `writer` fact."""

import re

import pytest

from headrace import InputError, LimitError, c
from headrace.checks.facts import memory
from tests.c.projects import project, write  # noqa: F401

SOURCE = """\
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct pair { int a, b; };
int counter, spare;
char text[8];
static int get(int *from) {
    return *from; // reads local
}
int main(void) {
    struct pair *one = malloc(sizeof *one), *two = malloc(sizeof *two);
    one->a = 1; // writes a
    one->b = 2; // writes b
    memcpy(two, one, sizeof *two); // reads a, reads b, writes copy
    int first = one->a; // reads a
    first += two->b; // reads copy
    counter++; // reads counter, writes counter
    spare = 3;
    int local = 4; // writes local
    first += local;
    first += get(&local);
    fgets(text, 8, stdin); // writes text
    memset(text, 0, 2); // writes text
    first += text[1]; // reads text
    counter = 0; // writes counter
    return first;
}
"""
LINES = dict(enumerate(SOURCE.splitlines(), 1))
ASKED = [number for number, text in LINES.items() if "fgets" not in text]
PAIRS = """
.decl pair(read: number, write: number)  .output pair
pair(read, write) :- writer(r, w), instruction(r, _, _, _, read), instruction(w, _, _, _, write).
"""


@pytest.fixture
def program(project):  # noqa: F811
    write({"app.c": SOURCE})
    return c.load("app.c")


def marked(line):
    names = re.findall(r"reads (\w+)", LINES[line])
    return [number for number, text in LINES.items() if set(names) & set(re.findall(r"writes (\w+)", text))]


def test_each_line_has_the_marked_writers_whatever_their_order(program):
    assert {line: [each.line for each in program.writers("app.c", line)] for line in ASKED} == {
        line: marked(line) for line in ASKED
    }
    assert program.writers("app.c", 17) == [c.Line("app.c", 17, "main", True), c.Line("app.c", 25, "main", False)]


def test_the_fact_holds_the_same_pairs(program):
    pairs = [pair for pair in program.query(PAIRS)["pair"].tolist() if pair[0] in ASKED]
    assert pairs == [[line, writer] for line in ASKED for writer in marked(line)]


def test_too_many_rows_name_the_cure(program, monkeypatch):
    monkeypatch.setattr(memory, "MOST_WRITERS", 3)
    with pytest.raises(LimitError, match=r"program.writers\(file, line\)"):
        program.query(PAIRS)


def test_a_line_past_the_end_has_none_but_an_unknown_file_is_an_error(program):
    assert program.writers("app.c", 10**12) == []
    with pytest.raises(InputError, match=r"no file `other.c`"):
        program.writers("other.c", 1)
