"""The kernel that steps through a schedule.

One invocation goes from task to task, and does small ones itself, so a fixed point of many narrow rounds takes few
launches. It stops where it needs the host: for memory, for a functor, or to have many workers share a large task.
"""

from headrace import lang as hr
from headrace.relations.engine.joining import join
from headrace.relations.engine.machine import (
    TASK_SIZE,
    Action,
    Descriptor,
    IndexField,
    Machine,
    PlanField,
    State,
    Status,
    TableField,
    Task,
)
from headrace.relations.engine.probing import rows_of
from headrace.relations.engine.storing import claim, commit, link, settle

_STEPS_PER_ROW = 4
"""About what the least work on a row costs, in steps of a join."""
_STEPS_PER_TASK = 4


@hr.func
def _count(machine: Machine, vector: hr.u32) -> hr.u32:
    return machine.control[vector + Descriptor.COUNT]


@hr.func
def _reserve(machine: Machine, vector: hr.u32, count: hr.u32) -> None:
    if count > machine.control[vector + Descriptor.ROOM]:
        machine.control[vector + Descriptor.WANTED] = count
        machine.control[State.STATUS] = Status.FULL


@hr.func
def _share(machine: Machine, count: hr.u32) -> hr.u32:
    """The workers for a task on so many rows, or 0 if it is not worth a launch."""
    return (
        min(count // machine.batch + 1, machine.most_workers) if count > machine.narrow_steps // _STEPS_PER_ROW else 0
    )


@hr.func
def _begin_join(machine: Machine, plan: hr.u32) -> tuple[hr.u32, hr.u32]:
    """A join that starts out narrow goes wide once it has paused, since a few rows can have many matches."""
    count = _count(machine, machine.code[plan + PlanField.SOURCE])
    if machine.control[State.IS_SUSPENDED] == 0:
        machine.control[State.NEXT_SOURCE] = 0
        machine.control[State.JOINERS] = 0
    if machine.control[State.IS_SUSPENDED] != 0 or _share(machine, count) != 0:
        machine.control[State.JOINERS] = min(count, machine.most_workers)
    return count, machine.control[State.JOINERS]


@hr.func
def _begin(machine: Machine, action: hr.u32, subject: hr.u32) -> hr.u32:
    """Makes room for the task and sets the status. Gives how many rows it has."""
    count, workers = machine.control[State.CANDIDATES], machine.control[State.JOINERS]
    if action == Action.JOIN:
        count, workers = _begin_join(machine, subject)
    elif action == Action.LINK:
        rows, slots = machine.code[subject + IndexField.ROWS], machine.code[subject + IndexField.SLOTS]
        # At most two slots in three are taken, even if each waiting candidate has a new key.
        most = _count(machine, rows) + count
        _reserve(machine, slots, most + most // 2 + 1)
        count = _count(machine, rows) - _count(machine, slots)
        workers = _share(machine, count)
    elif action <= Action.COMMIT:
        rows, changed = machine.code[subject + TableField.ROWS], machine.code[subject + TableField.CHANGED]
        committed = machine.control[rows + Descriptor.COMMITTED]
        if action == Action.CLAIM:
            _reserve(machine, rows, _count(machine, rows) + count)
            if changed != 0:
                _reserve(machine, changed, min(_count(machine, changed) + count, committed))
        elif action == Action.COMMIT:
            count = _count(machine, changed) + _count(machine, rows) - committed
            _reserve(machine, machine.code[subject + TableField.DELTA], count)
            workers = _share(machine, count)
    elif action == Action.ASK:
        if _count(machine, subject) != 0:
            machine.control[State.STATUS] = Status.ASKING
    elif action == Action.STOP or machine.control[State.HAS_CHANGED] == 0:
        machine.control[State.STATUS] = Status.FINISHED
    elif machine.control[State.IS_OUTGROWN] != 0:
        machine.control[State.STATUS] = Status.OUTGROWN

    _reserve(machine, machine.workers, max(workers, 1))
    if machine.control[State.STATUS] != Status.FULL:
        machine.control[State.IS_BEGUN] = 1
        machine.control[State.WORKERS] = max(workers, 1)
        machine.control[State.STEPS] = 0 if action == Action.JOIN else count * _STEPS_PER_ROW
        if action == Action.JOIN:
            machine.control[State.IS_SUSPENDED] = 0
        if count != 0 and workers != 0 and action <= Action.COMMIT:
            machine.control[State.STATUS] = Status.WIDE
    return count


@hr.func
def _add_tuples(machine: Machine, descriptor: hr.u32, count: hr.u32) -> None:
    total = machine.control[descriptor + Descriptor.TUPLES] + count
    machine.control[descriptor + Descriptor.TUPLES] = total
    machine.control[descriptor + Descriptor.TUPLES_HIGH] += hr.u32(total < count)


@hr.func
def _finish(machine: Machine, task: hr.u32) -> hr.u32:
    """Does what had to wait for all workers. Gives the next task."""
    action, subject = machine.code[task + Task.ACTION], machine.code[task + Task.SUBJECT]
    account, following = machine.code[task + Task.ACCOUNT], task + TASK_SIZE
    if action == Action.JOIN:
        if machine.control[State.CANDIDATES] == 0:
            following = task if machine.control[State.IS_SUSPENDED] != 0 else task + (Action.SETTLE + 1) * TASK_SIZE
    elif action == Action.LINK:
        slots = machine.code[subject + IndexField.SLOTS]
        machine.control[slots + Descriptor.COUNT] = _count(machine, machine.code[subject + IndexField.ROWS])
    elif action == Action.SETTLE:
        rows, index = machine.code[subject + TableField.ROWS], machine.code[subject + TableField.SET]
        machine.control[machine.code[index + IndexField.SLOTS] + Descriptor.COUNT] = _count(machine, rows)
        _add_tuples(machine, rows, machine.control[State.NEW_TUPLES])
        if machine.code[subject + TableField.IS_PROFILED] != 0:
            _add_tuples(machine, account, machine.control[State.NEW_TUPLES])
        machine.control[State.NEW_TUPLES], machine.control[State.CANDIDATES] = 0, 0
        if machine.control[State.IS_SUSPENDED] != 0:
            following = task - Action.SETTLE * TASK_SIZE
    elif action == Action.COMMIT:
        rows, changed = machine.code[subject + TableField.ROWS], machine.code[subject + TableField.CHANGED]
        count = _count(machine, changed) + _count(machine, rows) - machine.control[rows + Descriptor.COMMITTED]
        machine.control[machine.code[subject + TableField.DELTA] + Descriptor.COUNT] = count
        machine.control[changed + Descriptor.COUNT] = 0
        machine.control[rows + Descriptor.COMMITTED] = _count(machine, rows)
        machine.control[State.HAS_CHANGED] |= count
        if machine.control[rows + Descriptor.TUPLES] > machine.control[rows + Descriptor.OUTGROWN_AT]:
            machine.control[State.IS_OUTGROWN] = 1
    elif action == Action.REPEAT:
        machine.control[State.HAS_CHANGED], following = 0, subject
    machine.control[account + Descriptor.STEPS] += machine.control[State.STEPS]
    return following


@hr.kernel
def advance(machine: Machine, is_wide: bool) -> None:
    """A lone invocation runs tasks until it needs the host. With `is_wide`, each does its share of the current task."""
    worker, steps, status = hr.global_id(), 0, machine.control[State.STATUS]
    # The host queues launches ahead, without waiting to learn whether they are wanted.
    if is_wide and (status != Status.WIDE or worker >= machine.control[State.WORKERS]):
        return
    if status != Status.WIDE and status != Status.PAUSED:
        return
    regions, stride = rows_of(machine, machine.workers)
    own = regions + worker * stride
    while True:
        task, count = machine.control[State.TASK], 1
        if not is_wide and machine.control[State.IS_BEGUN] != 0:
            task = _finish(machine, task)
            machine.control[State.TASK], machine.control[State.IS_BEGUN] = task, 0
            if machine.control[State.STATUS] != Status.WIDE:
                steps += machine.control[State.STEPS] + _STEPS_PER_TASK
        action, subject = machine.code[task + Task.ACTION], machine.code[task + Task.SUBJECT]
        if not is_wide:
            machine.control[State.STATUS] = Status.RUNNING if steps < machine.launch_steps else Status.PAUSED
            if steps < machine.launch_steps:
                count = _begin(machine, action, subject)
            if machine.control[State.STATUS] != Status.RUNNING:
                break
        if count != 0:
            if action == Action.JOIN:
                join(machine, subject, own, machine.launch_steps if is_wide else machine.narrow_steps)
            elif action == Action.LINK:
                link(machine, subject, worker, own)
            elif action == Action.CLAIM:
                claim(machine, subject, own)
            elif action == Action.SETTLE:
                settle(machine, subject, own)
            elif action == Action.COMMIT:
                commit(machine, subject, worker)
        if is_wide:
            break
