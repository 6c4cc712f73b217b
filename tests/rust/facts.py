"""Facts as rows of text: written to folders, read from them, dumped by rustc and made at random."""

import os
import re
import subprocess
from itertools import pairwise
from pathlib import Path
from random import Random

from tests.tools import require_tool

Facts = dict[str, list[tuple[str, ...]]]

RELATIONS = (
    *("cfg_edge", "subset_base", "universal_region", "placeholder", "known_placeholder_subset"),
    *("loan_issued_at", "loan_killed_at", "loan_invalidated_at"),
    *("var_used_at", "var_defined_at", "var_dropped_at", "use_of_var_derefs_origin", "drop_of_var_derefs_origin"),
    *("child_path", "path_is_var", "path_assigned_at_base", "path_moved_at_base", "path_accessed_at_base"),
)

CLEAN: Facts = {"cfg_edge": [("Start(bb0[0])", "Mid(bb0[0])")]}

_POINTS = [f"{half}(bb0[{statement}])" for statement in range(3) for half in ("Start", "Mid")]
WRITE_WHILE_BORROWED: Facts = {
    "cfg_edge": list(pairwise(_POINTS)),
    "loan_issued_at": [("'?2", "bw0", "Mid(bb0[0])")],
    "subset_base": [("'?2", "'?3", "Mid(bb0[0])")],
    "var_defined_at": [("_2", "Mid(bb0[0])")],
    "loan_invalidated_at": [("Start(bb0[1])", "bw0")],
    "var_used_at": [("_2", "Mid(bb0[2])")],
    "use_of_var_derefs_origin": [("_2", "'?3")],
}


def write_bodies(folder: Path, bodies: dict[str, Facts]) -> Path:
    for name, facts in bodies.items():
        (folder / name).mkdir(parents=True)
        for relation in RELATIONS:
            text = "".join("\t".join(f'"{cell}"' for cell in row) + "\n" for row in facts.get(relation, ()))
            (folder / name / f"{relation}.facts").write_bytes(text.encode())
    return folder


def read_bodies(folder: Path) -> dict[str, Facts]:
    return {
        body.name: {
            path.stem: [tuple(row.replace('"', "").split("\t")) for row in path.read_text().splitlines()]
            for path in sorted(body.iterdir())
        }
        for body in sorted(folder.iterdir())
    }


def dump(source: Path, scratch: Path, *more_flags: str) -> tuple[Path, bool]:
    """The folder of a library's facts, and whether rustc accepts the library."""
    require_tool("rustc")
    flags = ["--edition=2021", "--crate-type=lib", "--emit=metadata", "-Znll-facts", "-Znll-facts-dir=facts"]
    environment = os.environ | {"RUSTC_BOOTSTRAP": "1"}
    run = subprocess.run(["rustc", *flags, *more_flags, source], cwd=scratch, env=environment, capture_output=True)
    return scratch / "facts", run.returncode == 0


def respelled(facts: Facts) -> Facts:
    """The same facts, with no atom spelled as rustc would."""
    return {
        relation: [tuple("x" + re.sub(r"\W", "é", cell) for cell in row) for row in rows]
        for relation, rows in facts.items()
    }


def random_body(random: Random, *, scale: int = 1) -> Facts:
    """Shaped like rustc's facts: events are where it puts them, and paths are trees under their variables."""
    blocks = [
        [f"{half}(bb{block}[{statement}])" for statement in range(random.randint(1, 4)) for half in ("Start", "Mid")]
        for block in range(random.randint(1, 5 * scale))
    ]
    edges = [edge for block in blocks for edge in pairwise(block)]
    for block, following in pairwise(blocks):
        targets = [following, *random.sample(blocks[1:], random.randint(0, 1))]
        edges += [(block[-1], target[0]) for target in random.sample(targets, len(targets))]
    starts, mids = ([point for block in blocks for point in block[half::2]] for half in (0, 1))
    entry = starts[0]

    origins = [f"'?{number}" for number in range(random.randint(5, 10 * scale))]
    universal = origins[: random.randint(1, 4)]
    loans = [f"bw{number}" for number in range(random.randint(1, 4 * scale))]
    variables = [f"_{number}" for number in range(random.randint(2, 5 * scale))]
    roots = [f"mp{number}" for number in range(len(variables))]
    paths, children = list(roots), []
    for _ in range(random.randint(0, 3 * scale)):
        children.append((f"mp{len(paths)}", random.choice(paths)))
        paths.append(children[-1][0])
    arguments = roots[1 : random.randint(1, 3)]

    def some(most: int, *columns: list[str]) -> list[tuple[str, ...]]:
        return [tuple(map(random.choice, columns)) for _ in range(random.randint(0, most * scale))]

    issues = [(random.choice(origins), loan, random.choice(mids)) for loan in loans]
    everywhere = [(*pair, point) for pair in some(2, origins, origins) for point in (entry, *mids)]
    own_invalidations = [(starts[mids.index(point)], loan) for _, loan, point in issues if random.random() < 0.4]
    facts = {
        "cfg_edge": edges,
        "subset_base": everywhere + some(6, origins, origins, mids),
        "universal_region": [(origin,) for origin in universal],
        "placeholder": [(origin, f"bw{number}") for number, origin in enumerate(universal, len(loans))],
        "known_placeholder_subset": some(2, universal, universal),
        "loan_issued_at": issues,
        "loan_killed_at": some(3, loans, mids),
        "loan_invalidated_at": some(8, starts, loans) + own_invalidations + some(2, starts[-1:], loans),
        "var_used_at": some(8, variables, mids) + [("_0", mids[-1])] * random.randint(0, 1),
        "var_defined_at": some(6, variables, mids),
        "var_dropped_at": some(4, variables, mids),
        "use_of_var_derefs_origin": some(5, variables, origins),
        "drop_of_var_derefs_origin": some(4, variables, origins),
        "child_path": children,
        "path_is_var": list(zip(roots, variables, strict=True)),
        "path_assigned_at_base": [(root, entry) for root in arguments] + some(8, paths, mids + starts[1:]),
        "path_moved_at_base": [(root, entry) for root in roots if root not in arguments] + some(4, paths, mids),
        "path_accessed_at_base": some(4, paths, mids),
    }
    facts["path_accessed_at_base"] += [row for row in facts["path_moved_at_base"] if row[1] != entry]
    if random.random() < 0.5:
        for rows in facts.values():
            random.shuffle(rows)
    return facts
