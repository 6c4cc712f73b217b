import re
from pathlib import Path
from random import Random

import pytest

from headrace import rust
from headrace.errors import InputError
from headrace.graphs import shards
from tests.rust.facts import CLEAN, WRITE_WHILE_BORROWED, dump, random_body, read_bodies, respelled, write_bodies
from tests.rust.oracle import CorrectedRules, PlainRules
from tests.rust.polonius_oracle import nll_errors, polonius_errors, reachability_errors, with_every_drop

PROGRAM = Path(__file__).parent / "programs" / "polonius" / "location_sensitive.rs"
STANDINGS = ("findings", "nll_only", "undecided")


def random_oracles(seed, count):
    """Loans pass through several origins, each at a point of its own."""
    random, oracles = Random(seed), []
    for index in range(count):
        facts = random_body(random)
        points = sorted({point for edge in facts["cfg_edge"] for point in edge})
        variables = sorted(variable for _, variable in facts["path_is_var"])
        holders = [f"'?{1000 + number}" for number in range(len(variables))]
        facts["use_of_var_derefs_origin"] += zip(variables, holders, strict=True)
        facts["subset_base"] += [(origin, random.choice(holders), at) for origin, _, at in facts["loan_issued_at"]]
        facts["subset_base"] += [
            (random.choice(holders), random.choice([*holders, "'?0"]), random.choice(points)) for _ in 2 * holders
        ]
        if index % 3 == 0:
            add_returned_guard(facts, random.choice(points))
        name = f"body{index}"
        oracles.append(PlainRules(name, respelled(facts)) if index % 2 else CorrectedRules(name, facts))
    return oracles


def add_returned_guard(facts, drop_point):
    """A variable that holds a loan, is dropped without drop-origin facts, and hands the loan on at the exit."""
    origin, _, issue = facts["loan_issued_at"][0]
    exit_point = min({after for _, after in facts["cfg_edge"]} - {before for before, _ in facts["cfg_edge"]})
    facts["subset_base"] += [(origin, "'?999", issue), ("'?999", "'?0", exit_point)]
    facts["use_of_var_derefs_origin"].append(("_999", "'?999"))
    facts["path_is_var"].append(("mp999", "_999"))
    facts["path_assigned_at_base"].append(("mp999", issue))
    facts["var_dropped_at"].append(("_999", drop_point))


def loan_errors(entries):
    return {(entry.function, *entry.atoms, entry.point) for entry in entries if entry.rule == "loan"}


def assert_agrees(report, oracles):
    def errors(rule):
        return {(oracle.name, *error) for oracle in oracles for error in rule(oracle)}

    nll, standing = errors(nll_errors), errors(reachability_errors)
    with_drops = errors(lambda oracle: reachability_errors(with_every_drop(oracle))) & nll
    assert loan_errors(report.findings) == standing
    assert loan_errors(report.undecided) == with_drops - standing
    assert loan_errors(report.nll_only) == nll - with_drops


def check(oracles, folder, **options):
    return rust.check(write_bodies(folder, {each.name: each.facts for each in oracles}), rules="polonius", **options)


def test_random_facts_get_the_oracles_verdict(tmp_path, device):
    oracles = random_oracles(1, 30)
    report = check(oracles, tmp_path, device=device)
    assert all(loan_errors(getattr(report, standing)) for standing in STANDINGS)
    assert_agrees(report, oracles)


def test_no_error_of_polonius_is_lost(tmp_path):
    oracles = random_oracles(0, 600)
    report = check(oracles, tmp_path)
    assert_agrees(report, oracles)
    found = loan_errors(report.findings)
    for oracle in oracles:
        errors = polonius_errors(oracle)
        if isinstance(oracle, CorrectedRules):
            errors &= nll_errors(oracle)
        assert {(oracle.name, *error) for error in errors} <= found


@pytest.mark.parametrize("shard_words", [1, 1 << 20])
def test_a_body_of_several_words_is_tiled(tmp_path, monkeypatch, shard_words):
    oracles = random_oracles(0, 2)
    for oracle in oracles:
        facts = oracle.facts
        for relation, column in (("loan_issued_at", 1), ("loan_killed_at", 0), ("loan_invalidated_at", 1)):
            facts[relation] = [
                (*row[:column], f"{row[column]}_{copy}", *row[column + 1 :])
                for copy in range(40)
                for row in facts[relation]
            ]
    monkeypatch.setattr(shards, "DEFAULT_SHARD_WORDS", shard_words)
    report = check(oracles, tmp_path, device="cpu")
    assert len({finding.atoms for finding in report.findings if finding.rule == "loan"}) > 32
    assert_agrees(report, oracles)


def test_other_rules_are_untouched_and_nll_is_the_default(tmp_path):
    report, default = check(random_oracles(3, 30), tmp_path), rust.check(tmp_path)
    assert (default.stats.rules, default.nll_only, report.stats.rules) == ("nll", [], "polonius")
    for standing in ("findings", "undecided"):
        ours, nll = ([each for each in getattr(one, standing) if each.rule != "loan"] for one in (report, default))
        assert ours == nll != []


def test_only_rejected_bodies_are_read_again(tmp_path):
    write_bodies(tmp_path, {"clean": CLEAN, "rejected": WRITE_WHILE_BORROWED})

    def damage_the_clean_body(stage, done, total):
        if stage == "Solving":
            (tmp_path / "clean" / "subset_base.facts").write_text("damaged\n")

    report = rust.check(tmp_path, rules="polonius", progress=damage_the_clean_body)
    assert [finding.function for finding in report.findings] == ["rejected"]
    assert rust.check(tmp_path / "rejected", rules="polonius").findings == report.findings


def test_unknown_rules_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"no rules named 'Polonius'.*'nll' or 'polonius'"):
        rust.check(tmp_path, rules="Polonius")


def marked_items(standing):
    items = re.split(r"^pub fn ", PROGRAM.read_text(), flags=re.MULTILINE)[1:]
    return {re.match(r"\w+", item)[0] for item in items if f"// {standing}" in item}


def test_each_function_stands_as_it_is_marked(tmp_path, device):
    folder, _ = dump(PROGRAM, tmp_path)
    report = rust.check(folder, rules="polonius", device=device)
    found = {standing: {error[0] for error in loan_errors(getattr(report, standing))} for standing in STANDINGS}
    assert found == {standing: marked_items(standing) for standing in STANDINGS}
    assert_agrees(report, [CorrectedRules(name, facts) for name, facts in read_bodies(folder).items()])
