import json
import os
import re
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from headrace import rust
from headrace.errors import InputError
from headrace.report import borrows, borrows_sarif
from headrace.rust.compilation import MIR_SUFFIX, Compilation
from headrace.rust.rustc import compile_file, run_tool
from headrace.rust.selection import Selection
from tests.rust.facts import CLEAN, dump, write_bodies
from tests.rust.test_cargo import LOAN_ERROR, MANIFEST, MOVE_ERROR, VALID, found
from tests.tools import require_tool

UNDECIDED = "pub fn keep<'a>(sacks: &mut Vec<&'a u8>, sack: &'a u8) { let mut add = || sacks.push(sack); add() }\n"
PARTLY_MOVED = "pub fn refill(mut sacks: [String; 2]) {\nlet [_first, _] = sacks; sacks[0] = String::new(); }\n"
COLLISION = f"pub mod race {{ {LOAN_ERROR} }}\npub fn race() {{ fn spill() {{}} }}\n"
TAIL_DROP = """struct Gate;
impl Drop for Gate { fn drop(&mut self) {} }
impl Gate { fn is_open(&self) -> bool { true } }
pub fn flow() -> bool { let _upper = Gate; Gate.is_open() }
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    require_tool("rustc")
    monkeypatch.chdir(tmp_path)

    def write(text, name="mill.rs"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(("name", "crate"), [("a-b.rs", "a_b"), ("die Mühle.2.rs", "die_Mühle_2"), ("-o.rs", "_o")])
def test_a_file_is_a_library_whatever_its_name(source, tmp_path, name, crate):
    report = rust.check(source("\ufeff" + (VALID + LOAN_ERROR).replace("\n", "\r\n"), name))
    assert ([(entry.crate, entry.function) for entry in report.findings], report.errors) == ([(crate, "spill")], [])
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_the_edition_decides_what_a_closure_captures(source):
    path = source("pub fn split(mut pair: (u8, u8)) { let read = || pair.0 + 1; pair.1 = 2; read(); }")
    assert found(rust.check(path)) == set()
    assert found(rust.check(path, edition=2018)) == {("loan", "split")}


@pytest.mark.parametrize(
    ("options", "cause"), [({"edition": "2020"}, "no edition `2020`"), ({"features": "wet"}, "Leave out --features")]
)
def test_an_option_that_cannot_apply_to_a_file_is_refused(source, options, cause):
    with pytest.raises(InputError, match=cause):
        rust.check(source(VALID), **options)


def test_an_option_that_cannot_apply_to_facts_is_refused(tmp_path):
    with pytest.raises(InputError, match="Leave out --tests"):
        rust.check(write_bodies(tmp_path, {"f": CLEAN}), tests=True)


def test_rustcs_acceptance_settles_what_is_undecided(source, tmp_path):
    path = source(UNDECIDED)
    assert rust.check(dump(path, tmp_path)[0]).undecided
    report = rust.check(path)
    assert report.findings == report.undecided == report.errors == []
    assert rust.check(source(UNDECIDED + LOAN_ERROR)).undecided


@pytest.mark.parametrize(
    ("text", "cause", "message"),
    [
        (COLLISION, "name collision", "mill.rs:1: error[E0506]"),
        (COLLISION + LOAN_ERROR, "name collision", "mill.rs:1: error[E0506]"),
        (VALID + "pub fn f() { absent() }", "type or name error", "mill.rs:2: error[E0425]"),
        (LOAN_ERROR.replace("spill", "f" * 300), "did not dump", "mill.rs:1: error[E0506]"),
    ],
    ids=["lost", "lost beside a finding", "name", "long name"],
)
def test_what_no_finding_explains_is_named_and_passed_on(source, text, cause, message):
    ours, rustcs = rust.check(source(text)).errors
    assert cause in ours
    assert rustcs.startswith("rustc: ")
    assert message in rustcs


def test_a_borrow_error_that_the_facts_hide_is_passed_on_as_a_finding(source):
    text = f"""pub fn reset() {{ let level = 1; level = 2; }}
        {MOVE_ERROR}{PARTLY_MOVED}pub fn fill(sacks: Vec<u8>) {{ assert!({{ sacks.push(1); true }}); sacks.clear() }}
        pub fn widen(only: fn(&'static u8)) -> fn(&u8) {{ only }}
    """
    report = rust.check(source(text))
    assert report.errors == []
    assert [(each.line, each.rule, each.code, each.function) for each in report.findings] == [
        (1, "rustc", "E0384", "reset"),
        (2, "move", "E0382", "twice"),
        (4, "rustc", "E0382", "refill"),
        (5, "rustc", "E0596", "fill"),
        (6, "rustc", "E0308", ""),
    ]
    assert "^^^^^^^^^ cannot assign twice" in borrows.as_text(report)
    assert len(json.loads(borrows_sarif.render(report, "mill.rs"))["runs"][0]["results"]) == 5


def test_a_disagreement_with_rustcs_acceptance_is_not_the_users_error(source, monkeypatch):
    def accepting(*arguments):
        return replace(compile_file(*arguments), accepted=True, refusals=[])

    monkeypatch.setattr("headrace.rust.rustc.compile_file", accepting)
    report = rust.check(source(LOAN_ERROR))
    assert report.findings == report.errors == []
    assert ["rules reject `spill`" in warning for warning in report.warnings] == [True]


def test_a_lint_that_crashes_the_dump_is_turned_off_or_else_named(source):
    report = rust.check(source(f"#![forbid(rust_2024_compatibility)]\n{TAIL_DROP}"))
    assert (report.errors, report.warnings, report.stats.functions) == ([], [], 3)
    report = rust.check(source(f"#[warn(tail_expr_drop_order)] pub mod race {{ {TAIL_DROP} }}"))
    assert report.errors == []
    assert ["tail_expr_drop_order" in warning for warning in report.warnings] == [True]


def test_a_type_holds_only_the_borrows_that_its_bound_allows(source):
    text = (Path(__file__).parent / "programs" / "aliases" / "bounds.rs").read_text()
    report = rust.check(source(text))
    marked = [(number, "loan") for number, line in enumerate(text.splitlines(), 1) if "// error" in line]
    assert ([(each.line, each.rule) for each in report.findings], report.errors) == (marked, [])
    report = rust.check(source(re.sub(".*// error", "", text)))
    assert report.findings == report.errors == report.warnings == []


def test_findings_in_macros_closures_and_constants_explain_rustcs_errors(source):
    text = """#![crate_name = "other"]
        macro_rules! spill { () => { { let mut level = 1; let gauge = &level; level = 2; *gauge } } }
        pub fn r#loop() -> u8 { spill!() }
        const _: u8 = spill!();
        pub struct Row([u8; spill!()]);
        impl Row { pub fn late() { let _ = |sack: String| (sack, sack); } }
        pub fn swap<'a, 'b>(lower: &'b u8) -> &'a u8 {
            let give = || -> &'a u8 {
                lower
            };
            give()
        }
    """
    report = rust.check(source(text))
    assert ({finding.rule for finding in report.findings}, report.errors) == ({"loan", "move", "lifetime"}, [])


def test_mir_is_dumped_only_for_the_bodies_asked_for_and_only_once(source, tmp_path):
    (tmp_path / "scratch").mkdir()
    compilation = compile_file(source(VALID + LOAN_ERROR + MOVE_ERROR), Selection(), tmp_path / "scratch")
    assert not list(tmp_path.rglob(f"*{MIR_SUFFIX}"))
    (spill,) = compilation.dump_mir(["spill"]).values()
    assert spill.name == f"mill.spill{MIR_SUFFIX}"
    assert "at mill.rs:2:" in spill.read_text()
    spill.unlink()
    assert list(compilation.dump_mir(["spill", "grind"])) == ["grind"]


@pytest.mark.parametrize("given", ["facts", "facts/f"])
def test_a_folder_of_facts_has_mir_only_if_dumps_lie_beside_it(tmp_path, given):
    write_bodies(tmp_path / "facts", {"f": CLEAN})
    assert Compilation.of_facts(tmp_path / given).dump_mir(["f"]) is None
    (tmp_path / "mir_dump").mkdir()
    (tmp_path / "mir_dump" / f"mill.f{MIR_SUFFIX}").touch()
    compilation = Compilation.of_facts(tmp_path / given)
    assert (compilation.crate, compilation.dump_mir(["f"])) == (
        "mill",
        {"f": tmp_path / "mir_dump" / f"mill.f{MIR_SUFFIX}"},
    )


@pytest.mark.parametrize("path", ["mill.rs", "Cargo.toml"])
def test_an_unstable_feature_is_refused_unless_the_users_compiler_allows_it(source, monkeypatch, path):
    require_tool("cargo")
    source(f"#![feature(never_type)]\n{VALID}")
    source(f'{MANIFEST}[lib]\npath = "mill.rs"\n', "Cargo.toml")
    # This makes a nightly compiler act as a stable one too.
    monkeypatch.setenv("RUSTC_BOOTSTRAP", "-1")
    cause, error = rust.check(path).errors
    assert "nightly" in cause
    assert error.startswith("rustc: mill.rs:1: error[E0554]")

    monkeypatch.setenv("RUSTC_BOOTSTRAP", "1")
    assert rust.check(path).errors == []


def test_ctrl_c_just_as_a_tool_starts_ends_it(tmp_path, monkeypatch):
    popen, started = subprocess.Popen, []

    def interrupted(*arguments, **options):
        started.append(popen(*arguments, **options))
        signal.raise_signal(signal.SIGINT)
        return started[0]

    monkeypatch.setattr(subprocess, "Popen", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        run_tool(["sleep", "60"], tmp_path, os.environ)
    signal.signal(signal.SIGINT, previous)
    assert started[0].wait(30) == -signal.SIGKILL
