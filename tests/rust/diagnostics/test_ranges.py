from itertools import pairwise
from pathlib import Path

import pytest

from headrace import rust
from tests.rust.facts import WRITE_WHILE_BORROWED, respelled, write_bodies
from tests.tools import require_tool

MILL = """pub fn flow(mut level: u32, wet: bool) -> u32 {
    let gauge = &level;
    // Only one branch reads the gauge.
    let copy = gauge;
    if wet {
        level = 0;
    } else {
        let _seen = *copy;
    }
    println!("dry");
    level
}
pub fn spill(sacks: &mut Vec<u32>) -> &u32 {
    let top = &sacks[0];
    sacks.clear();
    top
}
pub struct Wheel(u32);
pub struct Gate(u32);
impl Wheel { pub fn turn(&mut self) -> &mut u32 { &mut self.0 } }
impl Gate { pub fn turn(&self) {} }
pub async fn later(level: u32) -> u32 { let gauge = &level; *gauge }
pub fn overwrite(mut level: u32) -> u32 {
    let gauge = &level;
    level = 2;
    *gauge
}
pub struct Sieve<T>(T);
impl<T> Sieve<T> { pub fn shake(&self) {} }
impl<T> Drop for Sieve<T> { fn drop(&mut self) {} }
pub fn twins() { { fn twin() {} } { fn twin() {} } }
"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    require_tool("rustc")
    monkeypatch.chdir(tmp_path)
    Path("mill.rs").write_text(MILL)
    return lambda name: rust.check("mill.rs", explain=name)


def test_a_loan_without_an_error_is_live_only_on_the_way_to_its_use(check):
    (explanation,) = check("flow").explanations
    (loan,) = explanation.loans
    assert (explanation.file, [row.text for row in explanation.rows]) == ("mill.rs", MILL.splitlines()[:12])
    assert (loan.description, loan.issued, loan.conflicts) == ("`level` is borrowed immutably", "2", ())
    assert {"3", "4", "5", "8"} <= set(loan.live)
    assert set(loan.live).isdisjoint({"1", "6", "10", "11", "12"})
    (reason,) = [reason for reason in loan.reasons if "8" in reason.rows]
    assert [(link.row, link.code) for link in reason.chain] == [("2", "&level"), ("4", "gauge")]
    assert ("`copy`" in reason.conclusion, reason.use_row) == (True, "8")


def test_the_chain_of_a_returned_loan_is_unbroken_and_ends_in_the_signature(check):
    loan = check("spill").explanations[0].loans[0]
    (reason,) = loan.reasons
    assert (loan.live, loan.conflicts, reason.use_row) == (("14", "15", "16", "17"), ("15",), None)
    assert reason.chain[0].origins[0] == loan.origin
    assert all(first.origins[-1] == second.origins[0] for first, second in pairwise(reason.chain))
    assert ("16", "returning this") in [(link.row, link.cause) for link in reason.chain]
    assert reason.conclusion.startswith(f"{reason.chain[-1].origins[-1]} is the lifetime in the type of `sacks`")


def test_a_range_goes_on_past_the_assignment_that_invalidates_it(check):
    (loan,) = check("overwrite").explanations[0].loans
    assert (loan.live, loan.conflicts) == (("24", "25", "26"), ("25",))


@pytest.mark.parametrize(
    ("name", "bodies"),
    [
        ("turn", ["{impl#0}-turn", "{impl#1}-turn"]),
        ("Gate::turn", ["{impl#1}-turn"]),
        ("{impl#0}-turn", ["{impl#0}-turn"]),
        ("crate::later", ["later-{closure#0}"]),
        ("mill::spill", ["spill"]),
        ("Sieve<Vec<u8>>::shake()", ["{impl#2}-shake"]),
        ("<Sieve<T> as Drop>::drop", ["{impl#3}-drop"]),
        ("twin", ["twins-twin", "twins-twin#1"]),
    ],
)
def test_a_function_goes_by_its_name_in_the_source(check, name, bodies):
    assert [each.function for each in check(name).explanations] == bodies


@pytest.mark.parametrize(("name", "advice"), [("flwo", "`flow`"), ("Sluice::turn", "`turn`"), ("(", "checked.")])
def test_an_unknown_function_is_an_error_with_advice(check, name, advice):
    report = check(name)
    (error,) = report.errors
    assert f"no function `{name}`" in error
    assert advice in error


def test_facts_alone_are_explained_by_point(tmp_path, device):
    report = rust.check(write_bodies(tmp_path, {"f": WRITE_WHILE_BORROWED}), explain="f", device=device)
    (loan,) = report.explanations[0].loans
    assert loan.live == ("Start(bb0[1])", "Mid(bb0[1])", "Start(bb0[2])", "Mid(bb0[2])")
    assert (loan.issued, loan.conflicts) == ("Mid(bb0[0])", ("Start(bb0[1])",))
    assert [(reason.chain[0].origins, reason.use_row) for reason in loan.reasons] == [(("'?2", "'?3"), "Mid(bb0[2])")]


def test_facts_in_any_spelling_are_explained_in_the_order_of_their_edges(tmp_path):
    facts = respelled(WRITE_WHILE_BORROWED)
    (explanation,) = rust.check(write_bodies(tmp_path, {"f": facts}), explain="f").explanations
    assert list(pairwise(row.key for row in explanation.rows)) == facts["cfg_edge"]
    assert len(explanation.loans[0].live) == 4
