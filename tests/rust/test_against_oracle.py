from collections import Counter
from random import Random

import pytest

from headrace import rust
from tests.rust.facts import random_body, respelled, write_bodies
from tests.rust.oracle import CorrectedRules, PlainRules

SUFFIXES = ("", "", "-{closure#0}", "-{constant#1}")


def assert_agrees(report, oracles):
    def places(entries):
        return {(entry.rule, entry.function, entry.point) for entry in entries if entry.rule != "lifetime"}

    def lifetimes(entries):
        return Counter(entry.function for entry in entries if entry.rule == "lifetime")

    loans = {("loan", oracle.name, point) for oracle in oracles for point in oracle.loan_errors()}
    moves = {("move", oracle.name, point) for oracle in oracles for point in oracle.move_errors()}
    doubts = {("move", oracle.name, point) for oracle in oracles for point in oracle.undecided_moves()}
    assert places(report.findings) == loans | moves
    assert places(report.undecided) - moves == doubts
    assert lifetimes(report.findings) == Counter({oracle.name: len(oracle.lifetime_errors()) for oracle in oracles})
    assert lifetimes(report.undecided) == Counter(
        {oracle.name: len(oracle.undecided_lifetimes()) for oracle in oracles}
    )


def random_oracles(seed, dialect, count, scale=1):
    random = Random(f"{dialect} {seed}")
    oracles = []
    for index in range(count):
        name, facts = f"body{index}{random.choice(SUFFIXES)}", random_body(random, scale=scale)
        is_plain = dialect == "plain" or (dialect == "mixed" and index % 2)
        oracles.append(PlainRules(name, respelled(facts)) if is_plain else CorrectedRules(name, facts))
    return oracles


def check_oracles(oracles, folder, device):
    return rust.check(write_bodies(folder, {oracle.name: oracle.facts for oracle in oracles}), device=device)


@pytest.mark.parametrize(("seed", "dialect"), list(enumerate(["rustc", "plain", "mixed"])))
def test_random_facts_get_the_oracles_verdict(tmp_path, device, dialect, seed):
    oracles = random_oracles(seed, dialect, 30)
    report = check_oracles(oracles, tmp_path, device)
    assert report.stats.dialect == dialect
    assert {finding.rule for finding in report.findings} == {"loan", "move", "lifetime"}
    assert_agrees(report, oracles)


def test_bodies_of_several_words_get_the_oracles_verdict(tmp_path, device):
    oracles = random_oracles(0, "mixed", 4, scale=16)
    assert max(len(oracle.facts["loan_issued_at"]) for oracle in oracles) > 32
    assert_agrees(check_oracles(oracles, tmp_path, device), oracles)


def test_rare_corrections_get_the_oracles_verdict(tmp_path):
    oracles = random_oracles(3, "rustc", 1000)
    assert_agrees(check_oracles(oracles, tmp_path, "cpu"), oracles)
