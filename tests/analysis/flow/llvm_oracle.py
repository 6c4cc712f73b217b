"""What LLVM's `opt` prints about each function's control flow, beside what we find in the same module."""

import re
import subprocess
from collections import defaultdict

import numpy as np

from headrace import analysis
from headrace.graphs import GraphBatch
from headrace.llvm.bitcode import read_unit
from headrace.llvm.linking import link

OPT = "opt-19"
_PASSES = "function(instnamer,print<domtree>,print<postdomtree>,print<domfrontier>,print<loops>)"
_HEADING = r"^(DominatorTree|PostDominatorTree|DominanceFrontier|Loop info) for function:? '?([^'\n]+)'?:?$"


def block_graphs(code):
    return GraphBatch.from_edges(np.diff(code.functions.block_starts), code.block_edges.T)


def read_code(path):
    return link([read_unit(path.name, path.read_bytes())])


def our_facts(code, device):
    batch = block_graphs(code)
    loops = analysis.natural_loops(batch, device=device)

    def tree(result):
        return {(node, parent) for node, parent in enumerate(result.parent.tolist()) if parent >= 0}

    def loop(header):
        return header, int(loops.depth[header]), frozenset(loops.body(header)), frozenset(loops.latches(header))

    return {
        "dominators": tree(analysis.dominator_tree(batch, device=device)),
        "post-dominators": tree(analysis.post_dominator_tree(batch, device=device)),
        "frontiers": set(map(tuple, analysis.dominance_frontiers(batch, device=device).pairs.tolist())),
        "control dependences": set(map(tuple, analysis.control_dependence(batch, device=device).pairs.tolist())),
        "loops": set(map(loop, loops.headers.tolist())),
    }


def llvm_facts(path, code):
    done = subprocess.run([OPT, "-S", f"-passes={_PASSES}", path], capture_output=True, text=True, check=True)
    first_blocks = dict(zip(code.functions.symbols, code.functions.block_starts.tolist(), strict=False))
    blocks = {
        name: {label: first_blocks[name] + at for at, label in enumerate(re.findall(r"^([\w.]+):", body, re.M))}
        for name, body in re.findall(r"^define [^@]*@([\w.]+)\((.*?)^}$", done.stdout, re.M | re.S)
    }
    readers = {
        "DominatorTree": ("dominators", _tree),
        "PostDominatorTree": ("post-dominators", _tree),
        "DominanceFrontier": ("frontiers", _frontiers),
        "Loop info": ("loops", _loops),
    }
    facts, parts = defaultdict(set), re.split(_HEADING, done.stderr, flags=re.M)
    for heading, function, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        subject, read = readers[heading]
        facts[subject].update(read(text, blocks[function]))
    facts["control dependences"] = set(_dependences(code.block_edges.T.tolist(), facts["post-dominators"]))
    return dict(facts)


def _tree(text, blocks):
    at_level = {}
    for level, label in re.findall(r"^ +\[(\d+)\] %([\w.]+)", text, re.M):
        node = at_level[int(level)] = blocks[label]
        yield node, at_level.get(int(level) - 1, node)


def _frontiers(text, blocks):
    for label, members in re.findall(r"BB %([\w.]+) is:(.*)", text):
        yield from ((blocks[label], blocks[member[1:]]) for member in members.split())


def _loops(text, blocks):
    for depth, listing in re.findall(r"Loop at depth (\d+) containing: (.*)", text):
        roles = {blocks[label]: role for label, role in re.findall(r"%([\w.]+)([^,]*)", listing)}
        (header,) = (node for node, role in roles.items() if "<header>" in role)
        yield header, int(depth), frozenset(roles), frozenset(node for node in roles if "<latch>" in roles[node])


def _dependences(edges, post_dominators):
    """`opt` has no printer for these, so they are read off its tree, as Ferrante, Ottenstein and Warren do."""
    parents = {node: parent for node, parent in post_dominators if parent != node}
    for branch, node in edges:
        while node not in (None, parents.get(branch)):
            yield branch, node
            node = parents.get(node)
