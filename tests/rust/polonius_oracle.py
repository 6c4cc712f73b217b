"""Location-sensitive loan errors over plain sets: Polonius's own rules, and reachability. No code of the product's."""

from collections import defaultdict

from tests.rust.oracle import CorrectedRules, image, least


def is_live(rules, origin, point):
    return origin in rules.universal or (origin, point) in rules.live_origins


def subsets_by_point(rules):
    """In rustc's spelling, a subset at the entry holds at every point."""
    subsets, points = defaultdict(set), {point for edge in rules.facts["cfg_edge"] for point in edge}
    for longer, shorter, at in rules.facts["subset_base"]:
        for point in points if isinstance(rules, CorrectedRules) and at == "Start(bb0[0])" else [at]:
            subsets[point].add((longer, shorter))
    return subsets


def nll_errors(rules):
    return {(loan, point) for _, loan, _ in rules.facts["loan_issued_at"] for point in rules.violations(loan)}


def polonius_errors(rules):
    """The naive rules of Polonius, with a transitive subset relation at each point."""
    facts, subsets = rules.facts, subsets_by_point(rules)
    size = None
    while size != (size := sum(map(len, subsets.values()))):
        for pairs in subsets.values():
            pairs |= {(first, last) for first, middle in pairs for last in image(pairs, middle)}
        for point, after in facts["cfg_edge"]:
            subsets[after] |= {pair for pair in subsets[point] if all(is_live(rules, each, after) for each in pair)}

    def spread(origin, loan, point):
        onward = () if (loan, point) in facts["loan_killed_at"] else rules.successors(point)
        return {(other, loan, point) for other in image(subsets[point], origin)} | {
            (origin, loan, after) for after in onward if is_live(rules, origin, after)
        }

    contains = least(facts["loan_issued_at"], spread)
    live = {(loan, point) for origin, loan, point in contains if is_live(rules, origin, point)}
    return live & {(loan, point) for point, loan in facts["loan_invalidated_at"]}


def reachability_errors(rules):
    return {(loan, point) for loan, point in nll_errors(rules) if point in local_scope(rules, loan)}


def local_scope(rules, loan):
    facts, kills = rules.facts, image(rules.facts["loan_killed_at"], loan)
    subsets = subsets_by_point(rules)

    def supersets(origin, point):
        return set() if origin in rules.universal else image(subsets[point], origin) - {origin}

    def forward(origin, point):
        return {after for after in rules.successors(point) if is_live(rules, origin, after)}

    def step(stage, origin, point):
        across = "held" if stage == "held" else "aliased"
        nodes = {(across, other, point) for other in supersets(origin, point)}
        if stage != "earlier":
            nodes |= {(stage, origin, after) for after in forward(origin, point)}
        if origin not in rules.universal and is_live(rules, origin, point):
            nodes |= {("earlier", origin, before) for before in rules.predecessors(point)}
        return {node for node in nodes if node[0] != "held" or node[2] not in kills}

    issues = {(origin, at) for origin, issued, at in facts["loan_issued_at"] if issued == loan and at not in kills}
    reached = least({("held", *issue) for issue in issues}, step)
    live = {after for stage, *pair in reached if stage != "earlier" for after in forward(*pair)}

    def onward(point):
        return set() if point in kills else {(after,) for after in rules.successors(point) & live}

    return {point for (point,) in least({first for _, at in issues for first in onward(at)}, onward)}


def with_every_drop(rules):
    facts = rules.facts
    assumed = [
        (variable, origin)
        for variable, origin in facts["use_of_var_derefs_origin"]
        if not image(facts["drop_of_var_derefs_origin"], variable)
    ]
    return type(rules)(rules.name, facts | {"drop_of_var_derefs_origin": facts["drop_of_var_derefs_origin"] + assumed})
