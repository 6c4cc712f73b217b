"""Dumps beside a folder of facts are the user's files, and may be anything."""

import re
from pathlib import Path
from random import Random

import pytest

from headrace import rust
from headrace.report import borrows, borrows_sarif
from tests.rust.diagnostics.test_findings import SPILL
from tests.rust.facts import dump

MIR_FLAGS = "-Zdump-mir=nll", "-Zdump-mir-dir=mir"
EVERY_RULE = """pub struct Load { sack: String, count: u8 }
pub fn all<'a, 'b>(mut load: Load, _upper: &'a u8, lower: &'b u8) -> &'a u8 {
    let read = || load.count;
    load.count = 2;
    assert_eq!(read(), 1);
    drop(load.sack);
    drop(load);
    lower
}
"""


@pytest.fixture
def dumped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def dumped(text, body):
        Path("mill.rs").write_text(text)
        dump(Path("mill.rs"), tmp_path, *MIR_FLAGS)
        return next(Path("mir").glob(f"mill.{body}.*.mir"))

    return dumped


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: b"",
        lambda text: text[: text.index(b"const 2")],
        lambda text: re.sub(rb"; +//.*", b";", text),
        lambda text: text.replace(b"bb0: {", b"bb7: {"),
        lambda text: Random(1).randbytes(4000),
    ],
    ids=["empty", "cut short", "no spans", "of another body", "noise"],
)
def test_a_dump_that_does_not_fit_the_facts_leaves_findings_without_positions(dumped, damage):
    mir = dumped(SPILL, "spill")
    assert rust.check("facts").findings[0].line == 4
    mir.write_bytes(damage(mir.read_bytes()))
    report = rust.check("facts", explain="spill")
    assert [(finding.code, finding.line) for finding in report.findings] == [("E0506", None)]
    assert report.warnings == ["spill is shown without source lines: its MIR is damaged, or is not that of these facts"]
    assert report.explanations[0].file is None


def test_positions_stand_without_the_source(dumped):
    dumped(SPILL, "spill")
    Path("mill.rs").unlink()
    assert "4 | column 5: `level` is assigned here" in borrows.as_text(rust.check("facts", explain="spill"))


def test_no_edit_of_a_dump_crashes_or_hides_a_loan_or_lifetime_error(dumped):
    mir = dumped(EVERY_RULE, "all")
    pieces, random = re.split(r"(\d+|[()\[\]]|move |&|\n)", mir.read_text()), Random(0)
    for _ in range(25):
        edited = list(pieces)
        for index in random.sample(range(len(pieces)), 40):
            edited[index] = (
                random.choice([random.choice(pieces), "", "0", "999999999", "(", "\0"])
                if pieces[index] != "\n"
                else "\n"
            )
        mir.write_text("".join(edited))
        report = rust.check("facts", explain="all")
        assert {finding.rule for finding in report.findings} == {"loan", "move", "lifetime"}
        assert all((borrows.as_text(report), borrows.as_html(report), borrows_sarif.render(report, "facts")))
