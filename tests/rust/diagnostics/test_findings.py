"""A marker `//~ [CODE] role [words], ...` stands for the labels on its line. One with a code is primary."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from headrace import rust
from headrace.rust.compilation import Compilation
from tests.rust.facts import dump
from tests.tools import require_tool

PROGRAMS = sorted((Path(__file__).parent.parent / "programs" / "diagnostics").glob("*.rs"))
SPILL = "pub fn spill() -> u8 {\n    let mut level = 1;\n    let gauge = &level;\n    level = 2;\n    *gauge\n}\n"


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    require_tool("rustc")
    monkeypatch.chdir(tmp_path)


def write(text, name="mill.rs"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return Path(name)


def rustcs_errors(path):
    """The code, line and column of each, from the heading that rustc prints."""
    command = ["rustc", "--edition=2021", "--crate-type=lib", "--emit=metadata", "--error-format=json", path]
    diagnostics = map(json.loads, subprocess.run(command, capture_output=True, text=True).stderr.splitlines())
    errors = [each for each in diagnostics if each["level"] == "error" and each["spans"]]
    places = [re.search(r"--> .*:(\d+):(\d+)", each["rendered"]).groups() for each in errors]
    return sorted(
        (int(line), int(column), (each["code"] or {}).get("code"))
        for each, (line, column) in zip(errors, places, strict=True)
    )


def positions(report):
    assert report.errors == report.warnings == []
    return [(finding.line, finding.column, finding.code) for finding in report.findings]


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_each_of_rustcs_errors_is_one_finding_with_its_position_code_and_labels(program):
    report = rust.check(program)
    assert positions(report) == rustcs_errors(program)

    expected = []
    for number, line in enumerate(program.read_text().splitlines(), 1):
        for marker in filter(None, line.partition("//~ ")[2].split(", ")):
            code, role, words = re.fullmatch(r"(?:(E\d+|lifetime) )?(\w+) ?(.*)", marker).groups()
            expected.append((number, role, code or "", words))
    labels = sorted(
        (label.line, label.role, (finding.code or "lifetime") if label.primary else "", label.message)
        for finding in report.findings
        for label in finding.labels
    )
    assert [label[:3] for label in labels] == [marker[:3] for marker in sorted(expected)]
    for label, marker in zip(labels, sorted(expected), strict=True):
        assert marker[3] in label[3], label


def test_findings_are_the_same_on_every_device(device):
    path = write(SPILL)
    (finding,) = rust.check(path, device=device).findings
    assert [(label.role, label.line) for label in finding.labels] == [
        ("borrowed", 3),
        ("invalidated", 4),
        ("used_later", 5),
    ]


def test_columns_count_code_points_whatever_the_encoding_and_the_line_ends():
    line = "pub fn f(mut größe: (u8, u8)) -> u8 {\t/* 水😀\r */ let r = &größe.1;\tgröße.1 = 2; *r }"
    path = write(f"\ufeff{line}\r\n// end\r\n", "die Mühle/rad.rs")
    report = rust.check(path)
    (finding,) = report.findings
    assert positions(report) == rustcs_errors(path)
    assert (finding.file, finding.message) == (str(path), "cannot assign to `größe.1` while it is borrowed")
    stretches = [label.text[label.column - 1 : label.end_column - 1] for label in finding.labels]
    assert stretches == ["&größe.1", "größe.1 = 2", "*r"]


def test_a_macro_of_a_workspaces_other_crate_falls_back_to_its_call():
    require_tool("cargo")
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    write('[workspace]\nmembers = ["mill", "tools"]\nresolver = "2"\n', "site/Cargo.toml")
    write(package.format("tools"), "site/tools/Cargo.toml")
    write("#[macro_export]\nmacro_rules! raise { ($level:ident) => { $level = 2 } }", "site/tools/src/lib.rs")
    write(package.format("mill") + '[dependencies]\ntools = { path = "../tools" }\n', "site/mill/Cargo.toml")
    write(SPILL.replace("level = 2", "tools::raise!(level)"), "site/mill/src/lib.rs")
    (finding,) = rust.check("site").findings
    assert (finding.file, finding.line, finding.column) == ("site/mill/src/lib.rs", 4, 5)


def test_a_variable_that_a_procedural_macro_makes_keeps_its_name():
    require_tool("cargo")
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    write(package.format("tools") + "[lib]\nproc-macro = true\n", "tools/Cargo.toml")
    again = "pub fn again(_: Tokens, item: Tokens) -> Tokens { item.to_string().parse().unwrap() }"
    write(f"use proc_macro::TokenStream as Tokens;\n#[proc_macro_attribute]\n{again}", "tools/src/lib.rs")
    write(package.format("mill") + '[dependencies]\ntools = { path = "../tools" }\n', "mill/Cargo.toml")
    write(f"#[tools::again]\n{SPILL}", "mill/src/lib.rs")
    (finding,) = rust.check("mill").findings
    assert (finding.line, finding.message) == (1, "cannot assign to `level` while it is borrowed")


def test_a_field_is_named_from_its_definition_in_another_module():
    require_tool("cargo")
    write('[package]\nname = "mill"\nversion = "0.1.0"\nedition = "2021"\n', "mill/Cargo.toml")
    write("pub struct Load { pub count: u8, pub sack: String }", "mill/src/store/mod.rs")
    twice = "pub fn twice(load: Load) -> [Load; 2] { [Load { count: 1, ..load }, load] }"
    write(f"pub mod store;\nuse store::Load;\n{twice}", "mill/src/lib.rs")
    (finding,) = rust.check("mill").findings
    assert finding.notes == ("`load.sack` has type `String`, which is not `Copy`",)


def test_a_clean_crate_is_not_compiled_again(monkeypatch):
    monkeypatch.setattr(Compilation, "dump_mir", lambda *_: pytest.fail("MIR was asked for"))
    undecided = "pub fn weigh(load: (String, String)) -> usize { drop(load.0); load.1.len() }"
    assert positions(rust.check(write(undecided))) == []


def test_a_bare_folder_of_facts_has_no_positions(tmp_path):
    (finding,) = rust.check(dump(write(SPILL), tmp_path)[0]).findings
    assert (finding.file, finding.line, finding.column, finding.labels) == (None, None, None, ())


def test_what_only_nll_rejects_is_placed_and_keeps_its_note():
    text = """pub fn first(sacks: &mut Vec<u8>) -> &u8 {
        if let Some(sack) = sacks.first() { return sack; }
        sacks.push(1);
        &sacks[0]
    }"""
    (entry,) = rust.check(write(text), rules="polonius").nll_only
    assert (entry.line, entry.code) == (3, "E0502")
    assert "location-sensitive" in entry.notes[0]


def test_a_lifetime_is_never_asked_to_outlive_itself():
    trim = "pub fn trim<'a>(text: &'a str) -> &'a str { (|word: &'a str| -> &'a str { word.trim() })(text) }\n"
    report = rust.check(write(SPILL + trim))
    assert ([finding.function for finding in report.findings], report.undecided) == (["spill"], [])


def test_a_closures_own_lifetime_does_not_take_the_name_in_its_annotation():
    path = write("fn call(_: impl Fn(&u8)) {}\npub fn pass<'a>() { call(|gauge: &'a u8| drop(gauge)); }\n")
    report = rust.check(path)
    assert positions(report) == rustcs_errors(path)
    assert {finding.message.partition(",")[0] for finding in report.findings} == {
        "the lifetime in the type of `gauge` must outlive `'a`",
        "`'a` must outlive the lifetime in the type of `gauge`",
    }
