"""An analysis of the user's own, from a join and a transfer over any lattice whose values fit a number."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace import lang as hr
from headrace.analysis.flow.lattice_sweeps import DIVERGED, RUNNING, Setup, sweeps, value_type
from headrace.analysis.flow.results import LabelledResult, Labels, labelled
from headrace.analysis.soundness import Bound, Soundness, declared, declares, promise
from headrace.backends.selection import device_for
from headrace.errors import InputError, LimitError
from headrace.graphs.graph import Direction, Graph, GraphBatch, packed
from headrace.graphs.shards import Bits, Shard, Task, shards
from headrace.graphs.solver import CORE_SECONDS_PER_WORD, boundary, sweep_of
from headrace.ir.types import MAX_ELEMENTS, Scalar
from headrace.lang.source import Func
from headrace.ops.arrays import Words, indices, starts_of, where, whole_number

_DTYPES = {Scalar.U32: np.uint32, Scalar.I32: np.int32, Scalar.U64: np.uint64, Scalar.F32: np.float32}


class Values(LabelledResult):
    """A value for each column, on each side of each node. `on_entry` and `on_exit` are flat, a node after another."""

    def __init__(
        self, graphs: Graph | GraphBatch, sides: NDArray[Any], columns: Bits, soundness: Soundness, device: str
    ) -> None:
        super().__init__(graphs, soundness, device)
        self.on_entry, self.on_exit = sides
        self._widths, self._starts = np.diff(columns.column_starts), columns.word_starts(self._graphs)

    def at_entry(self, node: int) -> NDArray[Any]:
        return self._read(self.on_entry, *self._locate(node))

    def at_exit(self, node: int) -> NDArray[Any]:
        return self._read(self.on_exit, *self._locate(node))

    def _read(self, values: NDArray[Any], graph: int, node: int) -> NDArray[Any]:
        return values[self._starts[graph] + node * self._widths[graph] :][: self._widths[graph]].copy()

    def _note(self, node: int, labels: Labels) -> str:
        """Here the labels are for the columns."""

        def show(held: NDArray[Any]) -> str:
            return ", ".join(f"{labelled(np.array([column]), labels)}={value!s}" for column, value in enumerate(held))

        return f"in: {show(self.at_entry(node))}\nout: {show(self.at_exit(node))}"


@declares(Bound.EXACT, "the least solution of the join and transfer equations")
def fixed_point(
    graph_or_batch: Graph | GraphBatch,
    join: Callable[..., Any],
    transfer: Callable[..., Any],
    data: object,
    *,
    columns: ArrayLike = 1,
    bottom: float = 0,
    start: float | None = None,
    backward: bool = False,
    most_changes: int = 1000,
    soundness: Soundness | None = None,
    inputs: Iterable[Soundness] = (),
    allow_mixed: bool = False,
    shard_words: int | None = None,
    device: hr.DeviceLike = None,
) -> Values:
    """Iterates two `@hr.func`s from `bottom` until no value changes. Each column of each graph is solved on its own.

    `join(a, b)` merges paths, with `bottom` as its identity. `transfer(node, column, value, data)` crosses a node, and
    must be monotone. `columns` is a count, or one per graph. `start` flows into a graph's first node or, going
    backward, its nodes without a successor. A value that changes more than `most_changes` times raises `LimitError`.
    """
    graphs, direction = packed(graph_or_batch), Direction.BACKWARD if backward else Direction.FORWARD
    dtype = _DTYPES[value_type(join, transfer)]
    kernel, bundle = sweeps(cast(Func[..., Any], join), cast(Func[..., Any], transfer))
    promised = promise(soundness or declared(fixed_point), inputs, allow_mixed)
    limit = min(whole_number(most_changes, "`most_changes`", least=1), MAX_ELEMENTS - 1)
    seeds = _checked(bottom, dtype, "`bottom`"), _checked(bottom if start is None else start, dtype, "`start`")
    layout = _layout(graphs.graph_count, columns)
    word_starts = layout.word_starts(graphs)
    target = device_for(device, _leaves(data), core_seconds=CORE_SECONDS_PER_WORD * int(word_starts[-1]))

    is_boundary = boundary(graphs, range(graphs.node_count), direction)
    setup = Setup(target.array(is_boundary), target.array(layout.column_starts), limit)
    sides = np.empty((2, word_starts[-1]), dtype)
    for shard in shards(graphs, layout, target, shard_words):
        size, status = int(shard.word_starts[-1]), target.zeros(len(shard.column_range))
        arriving, leaving = target.empty(size, dtype), target.array(np.full(size, seeds[0], dtype), copy=False)
        flow, values = sweep_of(shard, direction), bundle(*seeds, arriving, leaving, target.zeros(size))
        while _is_running(shard, status.numpy(), limit):
            kernel.launch(flow, setup, shard.columns, values, data, status, threads=len(status), device=target)
        for matrix, side in zip((arriving, leaving), sides, strict=True):
            shard.download(matrix, side, word_starts)
    return Values(graph_or_batch, sides[::-1] if backward else sides, layout, promised, target.name)


def _checked(value: object, dtype: Any, role: str) -> float:
    if dtype is np.float32:
        if isinstance(value, int | float | np.integer | np.floating):
            return float(value)
    elif isinstance(value, int | np.integer) and np.iinfo(dtype).min <= int(value) <= np.iinfo(dtype).max:
        return int(value)
    raise InputError(f"{role} is {value!r}, but `join` takes {np.dtype(dtype)}. Give a value of that type.")


def _layout(graph_count: int, columns: ArrayLike) -> Bits:
    """Lays out values as a bit matrix is laid out, with one value in place of each word."""
    given = [columns] * graph_count if np.isscalar(columns) else columns
    counts = indices(given, MAX_ELEMENTS, "`columns`")
    if len(counts) != graph_count:
        raise InputError(
            f"There are {graph_count} graphs but {len(counts)} `columns`. Give one count, or one for each."
        )
    return Bits(counts[:0], counts, starts_of(counts, "columns"))


def _leaves(data: object) -> Iterator[object]:
    if dataclasses.is_dataclass(data):
        for field in dataclasses.fields(data):
            yield from _leaves(getattr(data, field.name))
    else:
        yield data


def _is_running(shard: Shard, status: Words, most_changes: int) -> bool:
    if len(diverged := where(status >= DIVERGED)):
        tasks = shard.schedule.numpy().view(Task)
        # A GPU has its tasks in another order, and should name the same one.
        task = diverged[tasks["column"][diverged].argmin()]
        column, graph = tasks["column"][task], tasks["graph"][task]
        raise LimitError(
            f"Node {status[task] - DIVERGED}, in graph {graph}: column {column - shard.bits.column_starts[graph]} "
            f"has changed {most_changes:,} times and has not settled. Make `transfer` monotone and cap its values, "
            "or if the lattice is that tall, raise `most_changes`."
        )
    return bool((status == RUNNING).any())
