"""The Datalog workloads: a file of rules each, and a folder of `.facts` files made from a published program."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.inputs.c_programs import LUA, SQLITE, bitcode
from benchmarks.inputs.crates import CRATES, crate_facts
from benchmarks.inputs.polonius_facts import merged_bodies
from benchmarks.rule_files import Relations, rule_file
from benchmarks.workspace import cached
from headrace import c
from headrace.graphs.graph import packed

CRATE = next(crate for crate in CRATES if crate.name == "regex-syntax")


@dataclass(frozen=True)
class Workload:
    name: str
    rules: Path
    description: str
    export: Callable[[], Relations]


def facts(workload: Workload) -> Path:
    return cached(f"relations/{workload.name}", lambda folder: _write(workload.export(), folder))


def _write(relations: Relations, folder: Path) -> None:
    """No row is repeated, since ascent would keep both."""
    for name, rows in relations.items():
        np.savetxt(folder / f"{name}.facts", np.unique(rows, axis=0), fmt="%d", delimiter="\t")


def _lua_blocks() -> Relations:
    flow = c.load(bitcode(LUA)).control_flow()
    entry = dict(zip(flow.functions, flow.graphs.node_starts.tolist(), strict=False))
    calls = [
        (number, entry[call.callee])
        for number, block in enumerate(flow.blocks)
        for call in block.calls
        if call.callee in entry
    ]
    return {"edge": np.concatenate([packed(flow.graphs).edges.T, calls])}


def _sqlite_calls() -> Relations:
    calls = c.load(bitcode(SQLITE)).call_graph().calls
    return {"edge": np.array([(call.caller_id, callee) for call in calls for callee in call.callee_ids])}


def _sqlite_pointers() -> Relations:
    """Numbered without gaps, in the program's order, so that objects lie scattered among the variables."""
    exported = c.load(bitcode(SQLITE)).query(Path(__file__).with_name("pointer_facts.dl").read_text())
    ids = np.unique(np.concatenate(list(exported.values())))
    return {name.removesuffix("_of"): np.searchsorted(ids, rows) for name, rows in exported.items()}


def _crate_bodies() -> Relations:
    return merged_bodies(crate_facts(CRATE))


def _crate_points() -> Relations:
    return {"edge": _crate_bodies()["cfg_edge"]}


def _shuffled_crate_points() -> Relations:
    edges = _crate_points()["edge"]
    return {"edge": np.random.default_rng(0).permutation(edges.max() + 1)[edges]}


_CRATE_TITLE = f"{CRATE.name} {CRATE.version}"
WORKLOADS = (
    Workload("closure-dense", rule_file("closure"), f"{LUA.title}: control flow and direct calls", _lua_blocks),
    Workload("closure-sparse", rule_file("closure"), f"{_CRATE_TITLE}: control flow, shuffled", _shuffled_crate_points),
    Workload("same-generation-dense", rule_file("same_generation"), f"{SQLITE.title}: call graph", _sqlite_calls),
    Workload("same-generation-sparse", rule_file("same_generation"), f"{_CRATE_TITLE}: control flow", _crate_points),
    Workload("points-to", rule_file("points_to"), f"{SQLITE.title}: field-based constraints", _sqlite_pointers),
    Workload("polonius", rule_file("polonius"), f"{_CRATE_TITLE}: rustc's facts", _crate_bodies),
)
