"""The kernel that widens and narrows the states of one graph.

Nodes are numbered in reverse postorder, so every cycle has an edge that does not lead to a higher number. Only such an
edge widens, and only the bounds that it brings growth to: an inner loop leaves an outer loop's counter alone.

A state has two words per variable: the complement of its low bound, then its high bound. Both only grow in a join.
"""

from headrace import lang as hr
from headrace.analysis.flow.intervals.arithmetic import assume, evaluate
from headrace.analysis.flow.intervals.language import GREATEST
from headrace.ops.arrays import NONE
from headrace.ops.relations import Lists

UNREACHED, _SETTLED, _PENDING = range(3)

_EXACT_VISITS = 2
"""For this many visits a loop's head only joins, which is enough for values that do not count."""
_THRESHOLD_VISITS = 40
"""After this many it skips the program's thresholds, of which a `switch` can make hundreds."""
_NARROWING_SWEEPS = 3
_FAR = 1 << 30
"""A bound that leaves room to add a step without wrapping, which would lose the other bound too."""


@hr.record
class Task:
    """One graph."""

    first: hr.u32
    last: hr.u32
    entry: hr.u32
    width: hr.u32
    """The words of one state."""
    scratch: hr.u32
    """Where it has room for two states."""
    first_key: hr.u32
    """In the thresholds."""


@hr.record
class Statement:
    """An assignment, or a condition, which has no target. An operand's variable is -1 if it is a literal."""

    operator: hr.i32
    left: hr.i32
    left_literal: hr.i32
    right: hr.i32
    right_literal: hr.i32
    target: hr.i32


@hr.struct
class Statements:
    starts: hr.In[hr.u32]
    rows: hr.In[Statement]


@hr.struct
class Program:
    edge_starts: hr.In[hr.u32]
    targets: hr.In[hr.u32]
    assignments: Statements
    """By node."""
    conditions: Statements
    """By edge."""
    thresholds: Lists
    """By word of a state, one graph after another. They are signed."""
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
def _load(variable: hr.i32, literal: hr.i32, scratch: hr.Out[hr.i32], state: hr.u32) -> tuple[hr.i32, hr.i32]:
    if variable < 0:
        return literal, literal
    return ~scratch[state + 2 * hr.u32(variable)], scratch[state + 2 * hr.u32(variable) + 1]


@hr.func
def _store(variable: hr.i32, low: hr.i32, high: hr.i32, scratch: hr.Out[hr.i32], state: hr.u32) -> None:
    if variable >= 0:
        scratch[state + 2 * hr.u32(variable)], scratch[state + 2 * hr.u32(variable) + 1] = ~low, high


@hr.func
def _assign(table: Statements, node: hr.u32, assigned: hr.Out[hr.i32], scratch: hr.Out[hr.i32], state: hr.u32) -> None:
    for row in range(table.starts[node], table.starts[node + 1]):
        statement = table.rows[row]
        a, b = _load(statement.left, statement.left_literal, scratch, state)
        c, d = _load(statement.right, statement.right_literal, scratch, state)
        low, high = evaluate(statement.operator, a, b, c, d)
        _store(statement.target, low, high, scratch, state)
        assigned[2 * row], assigned[2 * row + 1] = low, high


@hr.func
def _refine(table: Statements, edge: hr.u32, scratch: hr.Out[hr.i32], state: hr.u32) -> bool:
    """Whether the edge can be taken."""
    for row in range(table.starts[edge], table.starts[edge + 1]):
        statement = table.rows[row]
        a, b = _load(statement.left, statement.left_literal, scratch, state)
        c, d = _load(statement.right, statement.right_literal, scratch, state)
        can_hold, a, b, c, d = assume(statement.operator, a, b, c, d)
        if not can_hold:
            return False
        _store(statement.left, a, b, scratch, state)
        _store(statement.right, c, d, scratch, state)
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
def _threshold(thresholds: Lists, key: hr.u32, bound: hr.i32, hint: hr.i32, uses_literals: bool) -> hr.i32:
    """The nearest one that is no less than the bound. Each word has finitely many, so widening ends."""
    nearest = max(bound, -2) if bound <= 1 else _FAR if bound <= _FAR else max(bound, GREATEST - 1)
    if bound <= hint:
        nearest = min(nearest, hint)
    if uses_literals:
        for row in range(thresholds.starts[key], thresholds.starts[key + 1]):
            if hr.i32(thresholds.values[row]) >= bound:
                return min(nearest, hr.i32(thresholds.values[row]))
    return nearest


@hr.func
def _sweep(
    tasks: hr.In[Task],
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
    task = tasks[hr.global_id()]
    entry, width, leaving = task.entry, task.width, task.scratch
    is_last, has_grown, has_overshot = narrowing == _NARROWING_SWEEPS, False, False
    for node in range(task.first, task.last):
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
                uses_literals = progress.visits[target] <= _THRESHOLD_VISITS
                for word in range(width):
                    bound = scratch[sent + word]
                    if bound > states[origin + word]:
                        hint = scratch[program.hint_of[target] + word]
                        widened = _threshold(program.thresholds, task.first_key + word, bound, hint, uses_literals)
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
    tasks: hr.In[Task], program: Program, progress: Progress, states: hr.Out[hr.i32], scratch: hr.Out[hr.i32]
) -> None:
    """One invocation finds the state on entry to each node of one graph.

    A bound that one loop has widened too far flows round the next loop, where narrowing cannot undo it. So a second
    round starts afresh, with the narrowed bounds of the first among its thresholds.
    """
    task = tasks[hr.global_id()]
    entry, width = task.entry, task.width
    for word in range(width):
        states[program.state_of[entry] + word] = GREATEST
    for _round in range(2):
        for node in range(task.first, task.last):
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
