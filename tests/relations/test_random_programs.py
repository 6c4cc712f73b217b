import pytest

from tests.relations.oracle import subtrees
from tests.relations.random_programs import check


def features(case):
    for heads, body in case.rules:
        yield f"{len(heads)} heads"
        yield from (f"arity {len(head.parts)}" for head in heads)
        yield from ("an input as a head" for head in heads if head.name in case.inputs)
        stratum = heads[0].name[:2]
        recursive = [each.name for each in body.parts if each.kind == "atom" and each.name.startswith(stratum)]
        yield f"{len(recursive)} recursive atoms"
        yield from ("mutual recursion" for name in recursive if name != heads[0].name)
        for tree in subtrees(body):
            yield tree.name if tree.kind in ("aggregate", "functor", "operator", "test") else tree.kind
            yield from (f"{tree.kind} in {each}" for each in ["recursion"] if recursive)
            yield from (f"{part.kind} in {tree.kind}" for each in tree.parts for part in subtrees(each))


def test_random_programs_agree_with_the_oracle_and_are_not_trivial():
    cases = [check(seed, "cpu") for seed in range(48)]
    outputs = [rows for case in cases for rows in case.expected.values()]
    assert sum(map(bool, outputs)) > 0.75 * len(outputs)
    assert sum(len(rows) > 100 for rows in outputs) >= 3
    assert {feature for case in cases for feature in features(case)} >= {
        *(f"arity {arity}" for arity in range(6)),
        *("2 heads", "an input as a head", "mutual recursion", "2 recursive atoms", "or", "best"),
        *("count", "sum", "min", "max", "cat", "substr", "strlen", "to_string", "contains", "match", "/", "^", "bshru"),
        *("wildcard in not", "aggregate in recursion", "functor in recursion"),
        *("aggregate in aggregate", "functor in aggregate", "not in aggregate"),
    }


@pytest.mark.parametrize("seed", [22, 34])
def test_every_device_agrees_with_the_oracle(seed, device):
    assert any(check(seed, device).expected.values())
