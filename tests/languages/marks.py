"""Programs in which a comment `/* a; b */` names all the program's own functions that the calls on its line go to."""

import re
from collections import defaultdict
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")


def marked_targets(path):
    """By the number of the line."""
    lines = enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
    marked = {
        number: set(found[1].split("; ")) for number, text in lines if (found := re.search(r"/\* (.+) \*/", text))
    }
    assert marked
    return marked


def wrong_targets(graph, path):
    """For each line, those that a graph with its library folded misses, and those that it has too many."""
    found = defaultdict(set)
    for call in graph.calls:
        if call.file and Path(call.file).resolve() == path.resolve():
            callees = (graph.functions[each] for each in call.callee_ids)
            found[call.line] |= {each.name for each in callees if not each.library}
    marked = marked_targets(path).items()
    return (
        {line: sorted(wanted - found[line]) for line, wanted in marked if wanted - found[line]},
        {line: sorted(found[line] - wanted) for line, wanted in marked if found[line] - wanted},
    )


def line_of(path, text):
    (number,) = (at for at, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1) if text in line)
    return number
