"""A run after an edit redoes only what changed, and says what a first run would."""

import shutil
from dataclasses import replace

import pytest

from headrace import rust
from headrace.rust import driver
from headrace.rust.mir import facts as mir_facts
from tests.tools import require_tool

MANIFEST = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
GRIND = "pub fn grind(grain: &u32) -> &u32 { grain }\n"
SIFT = "pub fn sift(flour: &mut Vec<u8>) { flour.retain(|grain| *grain > 1) }\n"
SPILL = "pub fn spill() -> u32 { let mut level = 1; let gauge = &level; level = 2; *gauge }\n"
WAIT_BODIES = ["wait", "wait-{closure#0}", "wait-{closure#0}-{closure#0}"]


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Writes the files that differ, and gives the report and the bodies whose facts were read."""
    require_tool("cargo")
    load, read = driver.load, []

    def counting_load(*arguments, **options):
        crate = load(*arguments, **options)
        read.extend(crate.body_names)
        return crate

    def check(files, folder="mill", **options):
        for name, text in ({"Cargo.toml": MANIFEST.format("mill")} | files).items():
            path = tmp_path / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists() or path.read_text() != text:
                path.write_text(text)
        read.clear()
        return rust.check(tmp_path / folder, **options), sorted(read)

    monkeypatch.setattr(driver, "load", counting_load)
    return check


def outline(report):
    findings = [(each.code, each.function, each.line, each.column) for each in report.findings]
    bodies = {name: (report.body(name).points, report.body(name).loans) for name in report.body_names()}
    return findings, report.errors, report.warnings, replace(report.stats, seconds={}), bodies


def test_each_edit_gives_the_report_of_a_first_run(check):
    plain_sift = "pub fn sift(flour: &mut Vec<u8>) { flour.clear() }\n"
    edits = [
        (SIFT + GRIND, ["grind", "sift", "sift-{closure#0}"]),
        (SIFT + GRIND, []),
        (SIFT + GRIND.replace("{ grain", "{ &*grain"), ["grind"]),
        (GRIND + plain_sift, ["grind", "sift"]),
        (SPILL + GRIND + plain_sift, ["spill"]),
        ("\n\n" + SPILL + GRIND + plain_sift, ["spill"]),
        (GRIND + plain_sift + "pub fn idle() {}", ["idle"]),
        # A body was removed, and rustc does not say which.
        (GRIND + plain_sift + "pub fn rest() {}", ["grind", "rest", "sift"]),
        ("pub fn wait() { async move || 1; }" + GRIND + plain_sift, ["grind", "sift", *WAIT_BODIES]),
    ]
    for number, (source, redone) in enumerate(edits):
        report, read = check({"src/lib.rs": source})
        assert read == redone
        if number in (2, 3, 5, 6):
            assert outline(report) == outline(check({"src/lib.rs": source}, f"first-{number}")[0])


def test_a_body_is_redone_when_only_a_signature_that_it_uses_changes(check):
    user = "pub fn user() -> u32 { let mut level = 1; let gauge = peek(&level); level = 2; *gauge + level }\n"
    assert check({"src/lib.rs": user + "fn peek(_: &u32) -> &'static u32 { &1 }"})[0].findings == []
    report, _ = check({"src/lib.rs": user + "fn peek(_: &u32) -> &u32 { &1 }"})
    assert [(each.rule, each.function, each.line) for each in report.findings] == [("loan", "user", 1)]


def test_a_body_with_a_type_error_does_not_answer_from_its_old_code(check):
    check({"src/lib.rs": GRIND})
    report, _ = check({"src/lib.rs": GRIND.replace("{ grain", "{ true")})
    assert (report.body_names(), "E0308" in report.errors[-1]) == ([], True)


def test_a_member_that_did_not_change_is_not_compiled_but_is_reported(check):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["axle", "mill"]\nresolver = "2"\n',
        "axle/Cargo.toml": MANIFEST.format("axle"),
        "axle/src/lib.rs": GRIND,
        "mill/Cargo.toml": MANIFEST.format("mill"),
        "mill/src/lib.rs": GRIND,
    }
    check(files)
    report, read = check(files | {"mill/src/lib.rs": GRIND + SPILL})
    assert (read, report.body_names(crate="axle"), report.stats.functions) == (["spill"], ["grind"], 3)


def test_a_lost_history_and_an_explanation_redo_everything(check, tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path / "cache"))
    files = {"src/lib.rs": GRIND + SIFT}
    first, everything = check(files)
    shutil.rmtree(tmp_path / "cache/bodies")
    report, read = check(files)
    assert (outline(report), read) == (outline(first), everything)
    assert [each.function for each in check(files, explain="grind")[0].explanations] == ["grind"]


def test_a_body_whose_facts_would_be_quadratic_is_read_from_its_mir(check, tmp_path, monkeypatch):
    derived, write_facts = [], mir_facts.write_facts
    monkeypatch.setattr(mir_facts, "write_facts", lambda *given: (derived.extend(given[0]), write_facts(*given)))
    long = "pub fn log(a: u8, b: u8) {\n" + 'println!("{a} {b}");\n' * 100 + "}\n"
    report, _ = check({"src/lib.rs": long + GRIND})
    assert (report.findings, report.errors, report.warnings, derived) == ([], [], [], ["grind", "log"])

    report, read = check({"src/lib.rs": long + GRIND + SPILL})
    assert ([each.function for each in report.findings], read) == (["spill"], ["spill"])

    derived.clear()
    report, read = check({"src/lib.rs": "pub fn log() {}" + GRIND + SPILL})
    assert (read, derived) == (["grind", "log", "spill"], [])

    (tmp_path / "long.rs").write_text(long.replace("\n}", "\nlet mut n = 1; let r = &n; n = 2; drop(r);\n}"))
    report = rust.check(tmp_path / "long.rs")
    assert [(each.rule, each.code, each.line) for each in report.findings] == [("loan", "E0506", 102)]


def test_an_older_project_that_is_moved_into_place_is_checked(check, tmp_path):
    check({"src/lib.rs": SPILL}, "older")
    check({"src/lib.rs": GRIND})
    shutil.rmtree(tmp_path / "mill")
    (tmp_path / "older").rename(tmp_path / "mill")
    assert [each.function for each in check({})[0].findings] == ["spill"]


def test_a_feature_is_allowed_only_while_the_environment_allows_it(check, monkeypatch):
    monkeypatch.setenv("RUSTC_BOOTSTRAP", "1")
    assert check({"src/lib.rs": "#![feature(never_type)]" + GRIND})[0].errors == []
    monkeypatch.delenv("RUSTC_BOOTSTRAP")
    assert "E0554" in check({})[0].errors[-1]
