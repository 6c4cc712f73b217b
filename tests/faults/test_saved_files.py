"""Whole commands give the same results however their files were saved, and wherever."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from headrace.scan.jobs import read_jobs
from tests.cli.running import run
from tests.faults.samples import COMMANDS, without_stats
from tests.rust.facts import dump
from tests.tools import require_tool

pytestmark = pytest.mark.usefixtures("samples")

SAVED = {
    "CRLF and a byte order mark": lambda text, comment: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "no last newline": lambda text, comment: text.rstrip().encode(),
    "UTF-8 comments": lambda text, comment: text.replace(";\n", f"; {comment} größe 水\u2028😀\n").encode(),
    "Latin-1 comments": lambda text, comment: text.replace(";\n", f"; {comment} größe\x85\n").encode("latin-1"),
}
RULES = '# Our own;\nversion = 1\n[[sink]]\nrules = ["path-traversal"]\nfunctions = ["strcmp"]\nfrom = ["arg1"]\n'
RUST = "pub fn twice(text: String) -> String {\n    drop(text);\n    text\n}\n"
every_way = pytest.mark.parametrize("way", SAVED)


def result(*command):
    done = run(*command, "--format=json")
    assert (done.exit_code in (0, 1), done.stderr) == (True, "")
    return without_stats(done.stdout)


def save(path, way, comment):
    Path(path).write_bytes(SAVED[way](Path(path).read_text(), comment))


def c_results(given):
    results = [result(name, given, *COMMANDS[name][2:]) for name in ("callgraph", "slice", "taint")]
    # A fingerprint may rest on the text of the line, which a comment is part of.
    assert [finding.pop("fingerprint") for finding in results[-1]["findings"]]
    return results


@every_way
def test_c_source(way):
    expected = c_results("admin.c")
    save("admin.c", way, "//")
    assert c_results("admin.c") == expected


@pytest.mark.parametrize("name", ["callgraph", "slice", "taint"])
def test_empty_c_source_is_not_clean(name):
    Path("admin.c").write_text("")
    done = run(*COMMANDS[name])
    assert (done.exit_code, "under an #if" in done.stderr) == (2, True)


@pytest.mark.parametrize("way", ["CRLF and a byte order mark", "Latin-1 comments"])
def test_textual_llvm(way):
    subprocess.run([require_tool("clang-19"), "-S", "-g", "-emit-llvm", "admin.c"], check=True)
    Path("admin.ll").write_text(";\n" + Path("admin.ll").read_text())
    save("admin.ll", way, "")
    assert result("callgraph", "admin.ll") == result("callgraph", "admin.c")


@pytest.mark.parametrize("folder", ["mein Öl 水 #1 $HOME 'x'", os.fsdecode(b"Latin-1 \xd6l")], ids=["UTF-8", "Latin-1"])
def test_working_directory_and_database_with_any_name(folder, samples, monkeypatch):
    expected = c_results("admin.c"), result(*COMMANDS["borrowck"])
    monkeypatch.chdir(moved := samples.rename(samples.with_name(folder)))
    entry = {"directory": str(moved), "file": "admin.c", "arguments": ["cc", "-c", "-DWHO=größe", "admin.c"]}
    text = json.dumps([entry], indent=1, ensure_ascii=False).replace("\n", "\r\n")
    Path("compile_commands.json").write_bytes(text.encode("utf-8-sig", "surrogateescape"))
    assert (c_results("compile_commands.json"), result(*COMMANDS["borrowck"])) == expected


def test_names_in_any_script():
    def renamed(text):
        return text.replace("ping_host", "größe_水").replace("admin.c", "die Mühle.c")

    expected = result("callgraph", "admin.c")["calls"]
    Path("die Mühle.c").write_text(renamed(Path("admin.c").read_text()))
    assert result("callgraph", "die Mühle.c")["calls"] == json.loads(renamed(json.dumps(expected)))
    (finding,) = result("taint", "die Mühle.c")["findings"]
    assert (finding["function"], finding["file"], finding["line"]) == ("größe_水", "die Mühle.c", 15)


@every_way
def test_rule_file(way):
    (rules := Path("meine Regeln ö.toml")).write_text(RULES)
    command = "taint", "admin.c", "--rule-file", rules
    expected = result(*command)
    assert len(expected["findings"]) == 2
    save(rules, way, "#")
    if way == "Latin-1 comments":
        # TOML forbids it.
        assert run(*command).stderr == f"error: {rules}: line 1 is not UTF-8. Save it as TOML, in UTF-8.\n"
    else:
        assert result(*command) == expected


def test_rule_file_may_be_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, RULES.encode())
    os.close(writing)
    with open(reading, "rb"):
        assert len(result("taint", "admin.c", "--rule-file", f"/dev/fd/{reading}")["findings"]) == 2


@pytest.mark.parametrize("form", ["json", "sarif"])
def test_baseline_outlives_a_checkout_on_windows(form):
    assert run("taint", "admin.c", f"--format={form}", "-o", "alte Fünde").exit_code == 1
    for path in ("admin.c", "alte Fünde"):
        save(path, "CRLF and a byte order mark", "")
    assert result("taint", "admin.c", "--baseline", "alte Fünde")["findings"] == []


@every_way
def test_scan_list(way):
    Path("facts").rename("die Mühle\u2028 1")
    Path("list").write_bytes(SAVED[way]("# Ours;\n", "#") + "\r\ndie Mühle\u2028 1".encode())
    assert [(job.project, job.analysis) for job in read_jobs(Path("list"), [])] == [("die Mühle\u2028 1", "borrowck")]


@every_way
def test_rust_source(way):
    require_tool("rustc")
    (path := Path("die Mühle.rs")).write_text(RUST)
    expected = result("borrowck", path)
    assert [(finding["code"], finding["line"]) for finding in expected["findings"]] == [("E0382", 3)]
    save(path, way, "//")
    if way == "Latin-1 comments":
        # Rust forbids it.
        done = run("borrowck", path)
        assert (done.exit_code, "UTF-8" in done.stderr) == (2, True)
    else:
        # A label quotes its line.
        assert re.sub(r' // [^"]*', "", json.dumps(result("borrowck", path))) == json.dumps(expected)


def test_facts_and_their_mir():
    (folder := Path("die Mühle")).mkdir()
    (folder / "lib.rs").write_text(RUST.replace("twice", "größe"))
    facts, _ = dump(Path("lib.rs"), folder, "-Zdump-mir=nll", "-Zdump-mir-dir=mir")
    expected = result("borrowck", facts)
    assert [(finding["function"], finding["line"]) for finding in expected["findings"]] == [("größe", 3)]
    for path in [*folder.rglob("*.facts"), *folder.rglob("*.mir"), folder / "lib.rs"]:
        save(path, "CRLF and a byte order mark", "")
    assert result("borrowck", facts) == expected
