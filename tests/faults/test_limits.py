"""The limits that docs/limits.md states, through the command line."""

import os
from pathlib import Path

import pytest

from headrace import LimitError, files
from headrace.rust.facts import loader
from tests.cli.running import run
from tests.faults.samples import COMMANDS
from tests.rust.facts import dump

pytestmark = pytest.mark.usefixtures("samples")
PAGE = (Path(__file__).parents[2] / "docs/limits.md").read_text(encoding="utf-8")


def refusal(*command):
    done = run(*command)
    assert (done.exit_code, done.stdout, "a bug in" in done.stderr) == (2, "", False)
    return done.stderr


def make_larger_than(mebibytes, path):
    """The file is sparse, so it takes no room."""
    Path(path).touch()
    os.truncate(path, (mebibytes << 20) + 1)


@pytest.mark.parametrize(
    ("row", "mebibytes", "name", "command"),
    [
        ("bitcode of one unit", 256, "big.bc", ["callgraph", "big.bc"]),
        ("a `.ll` file", 1024, "big.ll", ["callgraph", "big.ll"]),
        ("`compile_commands.json`", 512, "compile_commands.json", ["callgraph", "compile_commands.json"]),
        ("a response file", 4, "flags", ["callgraph", "admin.c", "--", "@flags"]),
        ("a file of taint rules or models", 4, "big.toml", ["callgraph", "admin.c", "--models=big.toml"]),
        ("a file of taint rules or models", 4, "big.toml", ["taint", "admin.c", "--rule-file=big.toml"]),
        ("a baseline", 512, "old.json", ["taint", "admin.c", "--baseline=old.json"]),
        ("a scan's list, unless on stdin", 64, "list", ["scan", "list"]),
    ],
)
def test_file_past_its_stated_size_is_refused(row, mebibytes, name, command):
    make_larger_than(mebibytes, name)
    assert f"{name} is past the limit of {mebibytes:,} MiB. " in refusal(*command)
    assert f"| {row} | {mebibytes:,} MiB" in PAGE


def test_file_may_be_as_large_as_its_limit():
    (path := Path("file")).write_bytes(b"12345")
    assert files.read_at_most(path, 5, "") == b"12345"
    with pytest.raises(LimitError):
        files.read_at_most(path, 4, "")


@pytest.mark.parametrize("option", ["--rule-file", "--models"])
def test_endless_file_is_refused(option):
    assert "past the limit of 4 MiB" in refusal("taint", "admin.c", option, "/dev/zero")


def test_findings_stand_without_mir_that_is_too_large():
    Path("lib.rs").write_text("pub fn f(mut a: u8) -> u8 { let b = &a; a = 1; *b }\n")
    facts, _ = dump(Path("lib.rs"), Path(), "-Zdump-mir=nll", "-Zdump-mir-dir=mir")
    make_larger_than(256, next(Path("mir").glob("*.nll.0.mir")))
    done = run("borrowck", facts)
    assert (done.exit_code, "past the limit of 256 MiB" in done.stderr) == (1, True)


def test_findings_stand_when_a_statement_has_lost_one_of_its_points():
    Path("lib.rs").write_text("pub fn f(mut a: u8) -> u8 { let b = &a; a = 1; *b }\n")
    facts, _ = dump(Path("lib.rs"), Path(), "-Zdump-mir=nll", "-Zdump-mir-dir=mir")
    for path in facts.glob("f/*.facts"):
        path.write_text(path.read_text().replace("Start(bb0[1])", "Mid(bb0[1])"))
    done = run("borrowck", facts)
    assert (done.exit_code, "is not that of these facts" in done.stderr) == (1, True)


def test_facts_past_the_size_of_a_table_are_refused(monkeypatch):
    monkeypatch.setattr(loader, "_MAX_TABLE_BYTES", 1000)
    assert "several smaller folders" in refusal(*COMMANDS["borrowck"])


def test_response_files_that_multiply_are_refused():
    for number in range(60):
        Path(f"flags{number}").write_text(f"@flags{number + 1} " * 2)
    Path("flags60").touch()
    assert "limit of 100 response files" in refusal("callgraph", "admin.c", "--", "@flags0")


@pytest.mark.parametrize("instruction", ["load {0}, ptr %p", "store {0} zeroinitializer, ptr %p"])
def test_huge_value_is_refused(instruction):
    Path("wide.ll").write_text(f"define void @f(ptr %p) {{\n{instruction.format('[131073 x ptr]')}\nret void\n}}")
    assert "wide.ll has an instruction on a value past the limit of 1 MiB" in refusal("callgraph", "wide.ll")


@pytest.mark.parametrize(
    ("name", "text", "options", "cause"),
    [
        ("deep.toml", "version = " + "[" * 100_000, ["admin.c", "--rule-file"], "nest too deep"),
        ("deep.toml", "a." * 100_000 + "a = 1", ["admin.c", "--models"], "over 100 dots"),
        ("deep.toml", "x = { y = '#', " + "'a'." * 100_000 + "a = 1 }", ["admin.c", "--models"], "over 100 dots"),
        (
            "deep.toml",
            "version = " + ("{" + "a." * 99 + "a = ") * 90 + "1" + "}" * 90,
            ["admin.c", "--models"],
            "too deep",
        ),
        ("compile_commands.json", "[" * 100_000, [], "not valid JSON"),
        ("deep.c", "int x = " + "(" * 100_000, [], "bracket nesting level"),
        ("deep.ll", "@g = global " + "{" * 1_000_000, [], "cannot be read"),
    ],
    ids=["lists", "keys", "inline keys", "inline tables", "JSON", "C", "LLVM"],
)
def test_deep_nesting_is_refused(name, text, options, cause):
    Path(name).write_text(text)
    said = refusal("taint", *options, name)
    assert (name in said, cause in said) == (True, True)


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ("version = 0x" + "f" * 5000, "Give a smaller one."),
        ("[[rule]]\nid = 'wide'\ncwe = 0x" + "f" * 5000, "Give a smaller one."),
        ("[[source]]\nto = ['result']\nfunctions = [\"" + "::" * 500_000 + '\\n"]', "Give each name alone"),
        ("a" * 100_000 + " = 1", "Use `version`"),
    ],
    ids=["version", "cwe", "name", "key"],
)
def test_huge_value_in_a_rule_file_gets_a_short_error(text, cure):
    Path("huge.toml").write_text(text)
    said = refusal("taint", "admin.c", "--rule-file=huge.toml")
    assert (said.startswith("error: huge.toml"), cure in said, len(said) < 2000) == (True, True, True)


def test_huge_name_in_datalog_gets_a_short_error():
    Path("huge.dl").write_text("a" * 100_000 + "(1).")
    said = refusal("query", "huge.dl", "--facts=.")
    assert (said.startswith("error: huge.dl:1"), "Fix: " in said, len(said) < 4000) == (True, True, True)


def test_dots_in_texts_and_comments_are_no_key():
    dots = "a." * 200
    texts = [f'"\\"{dots}"', f"'{dots}'", f'"""\n"\n{dots}""""', f"'''\n'\n{dots}'''"]
    Path("dots.toml").write_text(f"# {dots}\nvariables = [{', '.join(texts)}]")
    assert run("callgraph", "admin.c", "--models=dots.toml").exit_code == 0


def test_deep_types_and_huge_objects_have_no_limit_of_ours():
    structs = "".join(f"struct s{depth + 1} {{ struct s{depth} inner; }};\n" for depth in range(1500))
    Path("deep.c").write_text(f"""#include <stdlib.h>
struct s0 {{ char *texts[1 << 24]; }};
{structs} struct s1500 first, second;
int main(void) {{ *(char **)&first = getenv("X"); second = first; return system(*(char **)&second); }}
""")
    assert run("taint", "deep.c").exit_code == 1
