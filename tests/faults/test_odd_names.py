"""Names that look like markup, from real files through every format of every command."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests.cli.running import run
from tests.faults.samples import write_files
from tests.tools import require_tool

pytestmark = pytest.mark.usefixtures("samples")

PLAIN = "plain"
ODD = "<img src=x onerror=alert(1)><!--<script>\"];'&lt;{{7}}{0}[a](b)%41#\x1b[2J\x07\x9b\u202e"
DOT_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def c_project(name):
    """The name is a file's, an external function's, a variable's in the environment, and a comment."""
    spelled = "".join(f"\\{byte:03o}" for byte in f"{name}</script>".encode())
    text = f"""#include <stdlib.h>
void outside(void) __asm__("{spelled}");
int main(void) {{ outside(); return system(getenv("{spelled}")); /* {name}</script> */ }}
"""
    Path(f"{name}.c").write_text(text)
    return f"{name}.c"


def rust_project(name):
    require_tool("rustc")
    comment = name.replace("\u202e", "")
    Path(f"{name}.rs").write_text(f"pub fn f(mut a: u8) -> u8 {{ let b = &a; a = 1; *b }} // {comment}</script>\n")
    return f"{name}.rs"


def facts_project(name):
    """The name is a body's, and as much of it as a cell may hold is each loan's."""
    files = {path.name: path.read_bytes() for path in Path("facts/raise_level").iterdir()}
    loan = name.replace('"', "").partition("\x1b")[0].encode()
    write_files(Path(name, name), {file: rows.replace(b"bw", loan) for file, rows in files.items()})
    return name


COMMANDS = {
    "callgraph": lambda name: ["callgraph", c_project(name)],
    "slice": lambda name: ["slice", c_project(name), f"--at={name}.c:3"],
    "taint": lambda name: ["taint", c_project(name)],
    "rust": lambda name: ["borrowck", rust_project(name), "--explain=f"],
    "facts": lambda name: ["borrowck", facts_project(name), f"--explain={name}"],
}


def output(command, name, form):
    done = run(*COMMANDS[command](name), f"--format={form}")
    assert done.exit_code in (0, 1), done.stderr
    return done.stdout


def elements(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, *dict(attributes)))
    parser.feed(page)
    # In a script this opens a state in which its end tag does not count, and `HTMLParser` does not know that.
    return found, page.count("<!--")


@pytest.mark.parametrize("command", COMMANDS)
def test_terminal_gets_no_control_character(command):
    text = output(command, ODD, "text")
    assert ("onerror" in text, text.replace("\n", "").isprintable()) == (True, True)


@pytest.mark.parametrize("command", ["callgraph", "borrowck", "scan"])
def test_error_has_no_control_character(command):
    said = run(command, ODD).stderr
    assert ("onerror" in said, said.replace("\n", "").isprintable()) == (True, True)


@pytest.mark.parametrize("command", ["callgraph", "taint", "rust", "facts"])
def test_page_has_the_elements_that_a_plain_name_gives(command):
    page = output(command, ODD, "html")
    assert ("onerror" in page, elements(page)) == (True, elements(output(command, PLAIN, "html")))


def test_dot_has_the_statements_that_a_plain_name_gives():
    odd, plain = (output("callgraph", name, "dot") for name in (ODD, PLAIN))
    assert "onerror" in odd
    assert sorted(re.sub(r"\d", "", DOT_STRING.sub("", odd)).split("\n")) == sorted(
        re.sub(r"\d", "", DOT_STRING.sub("", plain)).split("\n")
    )


def members(value, key):
    if isinstance(value, dict):
        yield from [value[key]] if key in value else []
        value = list(value.values())
    for each in value if isinstance(value, list) else []:
        yield from members(each, key)


@pytest.mark.parametrize(
    ("command", "file"), [("taint", f"{ODD}.c"), ("rust", f"{ODD}.rs"), ("facts", ODD)], ids=["taint", "rust", "facts"]
)
def test_sarif_escapes_uris_and_makes_no_link_of_a_name(command, file):
    results = json.loads(output(command, ODD, "sarif"))["runs"][0]["results"]
    (uri,) = set(members(results, "uri"))
    assert (unquote(uri), re.fullmatch(r"[\w%.-]+", uri, re.ASCII) is not None) == (file, True)
    messages = [message["text"] for message in members(results, "message")]
    assert messages
    assert not any("[a](b)" in message for message in messages)
