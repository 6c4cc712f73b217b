"""The kernel that widens and narrows the states of one graph.

Nodes are numbered in reverse postorder, so every cycle has an edge that does not lead to a higher number. Only such an
edge widens, and only the bounds that it brings growth to: an inner loop leaves an outer loop's counter alone.

A state has two words per variable: the complement of its low bound, then its high bound. Both only grow in a join.
"""

from headrace import lang as hr
from headrace.analysis.flow.intervals.arithmetic import assume, evaluate
from headrace.analysis.flow.intervals.language import GREATEST
from headrace.ops.arrays import NONE

UNREACHED, _SETTLED, _PENDING = range(3)
TASK_WORDS = 6

_EXACT_VISITS = 2
"""For this many visits a loop's head only joins, which is enough for values that do not count."""
_THRESHOLD_VISITS = 40
"""After this many it skips the program's thresholds, of which a `switch` can make hundreds."""
_NARROWING_SWEEPS = 3
_FAR = 1 << 30
"""A bound that leaves room to add a step without wrapping, which would lose the other bound too."""


@hr.struct
class Table:
    """Rows of words, grouped by a key."""

    starts: hr.In[hr.u32]
    words: hr.In[hr.i32]


@hr.struct
class Program:
    """An operand is two words: a variable or -1, and a literal."""

    edge_starts: hr.In[hr.u32]
    targets: hr.In[hr.u32]
    assignments: Table
    """By node: operation, left, right, target."""
    conditions: Table
    """By edge: comparison, left, right."""
    thresholds: Table
    """By word of a state, one graph after another."""
    state_of: hr.In[hr.u32]
    """Where each node's state lies in its shard's states."""
    hint_of: hr.In[hr.u32]
    """For the head of a loop, where the first round leaves its state in the shard's scratch."""


@hr.struct
class Progress:
    status: hr.Out[hr.u32]
    visits: hr.Out[hr.u32]
    assigned: hr.Out[hr.i32]
    """The low and high bound of each assignment's value."""


@hr.func
def _load(table: Table, operand: hr.u32, scratch: hr.Out[hr.i32], state: hr.u32) -> tuple[hr.i32, hr.i32]:
    if table.words[operand] < 0:
        return table.words[operand + 1], table.words[operand + 1]
    position = state + 2 * hr.u32(table.words[operand])
    return ~scratch[position], scratch[position + 1]


@hr.func
def _store(variable: hr.i32, low: hr.i32, high: hr.i32, scratch: hr.Out[hr.i32], state: hr.u32) -> None:
    if variable >= 0:
        scratch[state + 2 * hr.u32(variable)], scratch[state + 2 * hr.u32(variable) + 1] = ~low, high


@hr.func
def _assign(table: Table, node: hr.u32, assigned: hr.Out[hr.i32], scratch: hr.Out[hr.i32], state: hr.u32) -> None:
    for row in range(table.starts[node], table.starts[node + 1]):
        a, b = _load(table, 6 * row + 1, scratch, state)
        c, d = _load(table, 6 * row + 3, scratch, state)
        low, high = evaluate(table.words[6 * row], a, b, c, d)
        _store(table.words[6 * row + 5], low, high, scratch, state)
        assigned[2 * row], assigned[2 * row + 1] = low, high


@hr.func
def _refine(table: Table, edge: hr.u32, scratch: hr.Out[hr.i32], state: hr.u32) -> bool:
    """Whether the edge can be taken."""
    for row in range(table.starts[edge], table.starts[edge + 1]):
        a, b = _load(table, 5 * row + 1, scratch, state)
        c, d = _load(table, 5 * row + 3, scratch, state)
        can_hold, a, b, c, d = assume(table.words[5 * row], a, b, c, d)
        if not can_hold:
            return False
        _store(table.words[5 * row + 1], a, b, scratch, state)
        _store(table.words[5 * row + 3], c, d, scratch, state)
    return True


@hr.func
def _copy(source: hr.Out[hr.i32], start: hr.u32, target: hr.Out[hr.i32], origin: hr.u32, width: hr.u32) -> None:
    for word in range(width):
        target[origin + word] = source[start + word]


@hr.func
def _join(source: hr.Out[hr.i32], start: hr.u32, target: hr.Out[hr.i32], origin: hr.u32, width: hr.u32) -> bool:
    """Whether the target grew."""
    change = hr.i32(0)
    for word in range(width):
        old = target[origin + word]
        new = max(old, source[start + word])
        target[origin + word] = new
        change |= old ^ new
    return change != 0


@hr.func
def _threshold(thresholds: Table, key: hr.u32, bound: hr.i32, hint: hr.i32, is_patient: bool) -> hr.i32:
    """The nearest one that is no less than the bound. Each word has finitely many, so widening ends."""
    nearest = max(bound, -2) if bound <= 1 else _FAR if bound <= _FAR else max(bound, GREATEST - 1)
    if bound <= hint:
        nearest = min(nearest, hint)
    if is_patient:
        for row in range(thresholds.starts[key], thresholds.starts[key + 1]):
            if thresholds.words[row] >= bound:
                return min(nearest, thresholds.words[row])
    return nearest


@hr.func
def _own_task(tasks: hr.In[hr.u32]) -> tuple[hr.u32, hr.u32, hr.u32, hr.u32, hr.u32, hr.u32]:
    """The bounds of the nodes, the entry, the words of a state, two states' scratch, and the first threshold key."""
    task = TASK_WORDS * hr.global_id()
    return tasks[task], tasks[task + 1], tasks[task + 2], tasks[task + 3], tasks[task + 4], tasks[task + 5]


@hr.func
def _sweep(
    tasks: hr.In[hr.u32],
    program: Program,
    progress: Progress,
    states: hr.Out[hr.i32],
    scratch: hr.Out[hr.i32],
    narrowing: hr.u32,
) -> tuple[bool, bool]:
    """Sends each node's state along its edges. Says whether a loop's head grew, and whether by more than it had to.

    Narrowing sweeps count from 1. Each but the last empties a state once it has used it, so that the next finds there
    only what the edges have brought since.
    """
    first, last, entry, width, leaving, first_key = _own_task(tasks)
    is_last, has_grown, has_overshot = narrowing == _NARROWING_SWEEPS, False, False
    for node in range(first, last):
        if progress.status[node] == UNREACHED or (narrowing == 0 and progress.status[node] == _SETTLED):
            continue
        progress.status[node] = _SETTLED if narrowing == 0 or is_last or node == entry else UNREACHED
        progress.visits[node] += 1
        _copy(states, program.state_of[node], scratch, leaving, width)
        _assign(program.assignments, node, progress.assigned, scratch, leaving)
        for edge in range(program.edge_starts[node], program.edge_starts[node + 1]):
            target, sent = program.targets[edge], leaving
            goes_back, origin = target <= node, program.state_of[target]
            if target == entry or (goes_back and is_last):
                continue
            if program.conditions.starts[edge] != program.conditions.starts[edge + 1]:
                sent += width
                _copy(scratch, leaving, scratch, sent, width)
                if not _refine(program.conditions, edge, scratch, sent):
                    continue
            grew = progress.status[target] == UNREACHED
            if grew:
                _copy(scratch, sent, states, origin, width)
            elif goes_back and narrowing == 0 and progress.visits[target] > _EXACT_VISITS:
                is_patient = progress.visits[target] <= _THRESHOLD_VISITS
                for word in range(width):
                    bound = scratch[sent + word]
                    if bound > states[origin + word]:
                        hint = scratch[program.hint_of[target] + word]
                        widened = _threshold(program.thresholds, first_key + word, bound, hint, is_patient)
                        states[origin + word], grew = widened, True
                        has_overshot |= widened != bound
            else:
                grew = _join(scratch, sent, states, origin, width)
            if grew:
                progress.status[target] = _PENDING
                has_grown |= goes_back
    return has_grown, has_overshot


@hr.kernel
def solve_graphs(
    tasks: hr.In[hr.u32], program: Program, progress: Progress, states: hr.Out[hr.i32], scratch: hr.Out[hr.i32]
) -> None:
    """One invocation finds the state on entry to each node of one graph.

    What one loop overshoots by circles in the next, where narrowing cannot reach it. So a second round starts afresh,
    with the narrowed bounds of the first among its thresholds.
    """
    first, last, entry, width, _, _ = _own_task(tasks)
    for word in range(width):
        states[program.state_of[entry] + word] = GREATEST
    for _round in range(2):
        for node in range(first, last):
            if program.hint_of[node] != NONE and progress.status[node] != UNREACHED:
                _copy(states, program.state_of[node], scratch, program.hint_of[node], width)
            progress.status[node], progress.visits[node] = _PENDING if node == entry else UNREACHED, 0
        narrowing, can_narrow = 0, False
        while narrowing <= _NARROWING_SWEEPS:
            has_grown, has_overshot = _sweep(tasks, program, progress, states, scratch, narrowing)
            can_narrow |= has_overshot
            if narrowing != 0 or not has_grown:
                if not can_narrow:
                    return
                narrowing += 1
