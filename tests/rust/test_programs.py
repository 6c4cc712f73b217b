"""Each program marks the lines that give a finding, or an undecided entry."""

import re
from pathlib import Path

import pytest

from headrace import rust
from tests.rust.facts import dump, read_bodies, respelled, write_bodies
from tests.rust.oracle import CorrectedRules
from tests.rust.test_against_oracle import assert_agrees

PROGRAMS = Path(__file__).parent / "programs"


def marked(source: str, level: str) -> set[tuple[str, str]]:
    """Facts have no lines, so a marker stands for its rule and the item that it is in."""
    items = re.split(r"^pub (?:async )?fn ", source, flags=re.MULTILINE)[1:]
    return {(re.match(r"\w+", item)[0], rule) for item in items for rule in re.findall(rf"// {level}: (\w+)", item)}


def found(entries) -> set[tuple[str, str]]:
    return {(entry.function.partition("-")[0], entry.rule) for entry in entries}


@pytest.mark.parametrize("program", sorted(PROGRAMS.glob("*.rs")), ids=lambda path: path.stem)
def test_findings_are_where_the_markers_and_the_oracle_say(tmp_path, device, program):
    folder, _ = dump(program, tmp_path)
    report = rust.check(folder, device=device)
    errors = marked(program.read_text(), "error")
    assert found(report.findings) == errors
    assert found(report.undecided) - errors == marked(program.read_text(), "undecided")
    assert report.stats.dialect == "rustc"
    assert_agrees(report, [CorrectedRules(name, facts) for name, facts in read_bodies(folder).items()])


@pytest.mark.parametrize("program", sorted(PROGRAMS.glob("*.rs")), ids=lambda path: path.stem)
def test_rustc_accepts_a_program_without_its_marked_errors(tmp_path, program):
    source = tmp_path / "mended.rs"
    source.write_text(re.sub(r"^.*// error: .*$", "unimplemented!();", program.read_text(), flags=re.MULTILINE))
    folder, accepted = dump(source, tmp_path)
    assert accepted
    assert rust.check(folder).findings == []


@pytest.mark.parametrize("name", ["closure", "static_borrow", "suspend", "two_phase", "write_after_move", "mention"])
def test_the_plain_rules_get_it_wrong(tmp_path, name):
    program = PROGRAMS / f"{name}.rs"
    folder, _ = dump(program, tmp_path)
    plain = {body: respelled(facts) for body, facts in read_bodies(folder).items()}
    report = rust.check(write_bodies(tmp_path / "plain", plain))
    assert (report.stats.dialect, report.undecided) == ("plain", [])
    assert found(report.findings) != marked(program.read_text(), "error")
