import json
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from headrace import rust
from headrace.errors import InputError
from headrace.rust.facts.loader import load, read_subsets
from headrace.rust.history import Dump
from headrace.rust.outcome import bodies_of
from headrace.rust.queries import Bodies
from tests.rust.facts import CLEAN, WRITE_WHILE_BORROWED, write_bodies
from tests.rust.oracle import preimage
from tests.rust.test_against_oracle import check_oracles, random_oracles
from tests.tools import require_tool


def assert_answers_agree(body, oracle):
    facts = oracle.facts
    assert set(body.points) == {point for edge in facts["cfg_edge"] for point in edge}
    assert body.loans == {loan: point for _, loan, point in facts["loan_issued_at"]}
    assert body.paths == {path: variable for root, variable in facts["path_is_var"] for path in oracle.family(root)}
    scopes = {(loan, point) for loan in body.loans for point in oracle.scope(loan)}
    used, dropped = oracle.live_variables
    for point in body.points:
        assert set(body.live_loans(point)) == preimage(scopes, point)
        assert set(body.live_origins(point)) == preimage(oracle.live_origins, point) | oracle.universal
        assert set(body.live_variables(point)) == preimage(used | dropped, point)
        assert set(body.maybe_uninitialized(point)) == preimage(oracle.uninitialised_on_entry, point)


@pytest.mark.parametrize(("count", "scale"), [(12, 1), (2, 16)])
def test_answers_are_the_oracles(tmp_path, device, count, scale):
    oracles = random_oracles(0, "mixed", count, scale)
    report = check_oracles(oracles, tmp_path, device)
    assert report.body_names() == sorted(oracle.name for oracle in oracles)
    for oracle in oracles:
        assert_answers_agree(report.body(oracle.name), oracle)


def test_a_loan_is_live_from_its_issue_to_its_last_use(tmp_path):
    body = rust.check(write_bodies(tmp_path, {"f": WRITE_WHILE_BORROWED})).body("f")
    assert body.points[:3] == ["Start(bb0[0])", "Mid(bb0[0])", "Start(bb0[1])"]
    assert [body.live_loans(point) for point in body.points] == [[], [], ["bw0"], ["bw0"], ["bw0"], ["bw0"]]
    assert (body.live_origins("Mid(bb0[1])"), body.live_variables("Mid(bb0[1])")) == (["'?3"], ["_2"])


def test_a_body_without_atoms_answers_with_nothing(tmp_path, device):
    body = rust.check(write_bodies(tmp_path, {"f": CLEAN}), device=device).body("f")
    questions = body.live_loans, body.live_origins, body.live_variables, body.maybe_uninitialized
    assert [ask("Mid(bb0[0])") for ask in questions] == [[]] * 4


def test_a_source_file_answers_after_its_facts_are_gone():
    require_tool("rustc")
    report = rust.check(Path(__file__).parent / "programs" / "destructor.rs")
    [finding, *_] = [finding for finding in report.findings if finding.rule == "loan"]
    assert report.body(finding.function, crate=finding.crate).live_loans(finding.point)


def test_the_facts_are_no_part_of_the_reports_value(tmp_path):
    report = rust.check(write_bodies(tmp_path, {"f": WRITE_WHILE_BORROWED}))
    assert "bodies" not in json.dumps(asdict(report))
    assert replace(report, warnings=["another"]).body_names() == ["f"]


def test_unknown_names_get_advice(tmp_path):
    report = rust.check(write_bodies(tmp_path / "mill", {"{impl#0}-grind": CLEAN, "sift": CLEAN}))
    with pytest.raises(InputError, match=r"No body is named 'grind'.*such as '\{impl#0\}-grind'"):
        report.body("grind")
    with pytest.raises(InputError, match=r"No crate named 'dam'.*Give 'mill'"):
        report.body("sift", crate="dam")
    with pytest.raises(InputError, match=r"sift has no point 'bb0'.*such as 'Start\(bb0\[0\]\)'"):
        report.body("sift").live_loans("bb0")


def test_a_name_in_two_crates_needs_its_crate(tmp_path):
    bodies = Bodies()
    for name, facts in (("mill", CLEAN), ("dam", WRITE_WHILE_BORROWED)):
        bodies.add(name, {"main": Dump(load(write_bodies(tmp_path / name, {"main": facts})))})
    with pytest.raises(InputError, match="'dam' and 'mill' each have a 'main'"):
        bodies.facts_of("main")
    assert [bodies.facts_of("main", crate).facts.cfgs.node_count for crate in ("mill", "dam")] == [2, 6]


def test_subset_edges_get_their_points_from_a_second_read(tmp_path):
    oracles = random_oracles(1, "mixed", 6)
    bodies = bodies_of(check_oracles(oracles, tmp_path / "facts", "cpu"))
    for oracle in oracles:
        body = bodies.facts_of(oracle.name)
        origins, points = body.crate.origin_names, body.crate.point_names
        subsets = zip(*read_subsets(body.crate), strict=True)
        rows = [(origins[longer], origins[shorter], points[at]) for longer, shorter, at in subsets]
        assert rows == oracle.facts["subset_base"]


def test_facts_that_changed_before_the_second_read_are_refused(tmp_path):
    bodies = bodies_of(rust.check(write_bodies(tmp_path, {"f": WRITE_WHILE_BORROWED})))
    (tmp_path / "f" / "subset_base.facts").write_text("'?2\t'?2\tMid(bb0[0])\n")
    with pytest.raises(InputError, match="changed after they were read"):
        read_subsets(bodies.facts_of("f").crate)
