"""How a relation is held: in tables, each with some of its columns, and in indexes on those."""

from dataclasses import dataclass, field

from headrace.relations.engine.heap import Growth, Heap, Vector
from headrace.relations.engine.machine import ALL_BITS, Descriptor, Merge


@dataclass(frozen=True, eq=False)
class Index:
    rows: Vector
    slots: Vector
    positions: tuple[int, ...]
    """Of the key's words in a row."""


@dataclass(frozen=True, eq=False)
class Source:
    """Rows that a plan can start from."""

    rows: Vector
    columns: tuple[int, ...]
    is_packed: bool
    """Whether the last column is a base, with a mask after it. Rows that come from the host are plain."""


class Table:
    """The distinct tuples of some columns of a relation. The last of them is packed into masks.

    A table of no columns has one word, which is 0. One that is no union is a function from the others to its last.
    """

    def __init__(
        self,
        heap: Heap,
        relation: str,
        columns: tuple[int, ...],
        *,
        has_delta: bool = False,
        merge: Merge = Merge.UNION,
        is_profiled: bool = False,
    ) -> None:
        self._heap, self.columns, self.merge, self.is_profiled = heap, columns, merge, is_profiled
        self.key_words = max(len(columns), 1) if merge is Merge.UNION else len(columns) - 1
        self.rows = heap.vector(self.key_words + 1 + has_delta, relation)
        self.set = Index(self.rows, heap.vector(1, relation, Growth.REBUILT), tuple(range(self.key_words)))
        self.changed = heap.vector(1, relation) if has_delta else None
        self.delta = heap.vector(self.key_words + 1, relation) if has_delta else None
        self.indexes: dict[tuple[int, ...], Index] = {}
        heap.set(self.rows, Descriptor.OUTGROWN_AT, ALL_BITS)

    @property
    def tuple_count(self) -> int:
        return self._heap.get(self.rows, Descriptor.TUPLES) + (self._heap.get(self.rows, Descriptor.TUPLES_HIGH) << 32)

    def source(self, *, delta: bool = False) -> Source:
        return Source(
            self.delta if delta and self.delta else self.rows, self.columns, is_packed=self.merge is Merge.UNION
        )

    def add_index(self, positions: tuple[int, ...]) -> Index:
        slots = self._heap.vector(2, self.rows.relation, Growth.REBUILT)
        self.indexes[positions] = Index(self.rows, slots, positions)
        return self.indexes[positions]

    def drop_index(self, positions: tuple[int, ...]) -> None:
        self._heap.free(self.indexes.pop(positions).slots)

    def drop_delta(self) -> None:
        for vector in filter(None, (self.changed, self.delta)):
            self._heap.free(vector)
        self.changed = self.delta = None

    def free(self) -> None:
        self.drop_delta()
        for vector in (self.rows, self.set.slots, *(each.slots for each in self.indexes.values())):
            self._heap.free(vector)


@dataclass(eq=False)
class Relation:
    name: str
    arity: int
    owner: str
    """Its name, or for one that the engine made, that of the relation whose rule needs it."""
    plain: Source | None = None
    """Its input and its inline facts, as they were given."""
    primary: Table | None = None
    """Where its rules put their tuples. A relation with no rule needs none."""
    copies: dict[tuple[int, ...], Table] = field(default_factory=dict)
    """The tables with other columns, or another one packed, that plans have asked for."""
    is_growing: bool = False

    @property
    def is_temporary(self) -> bool:
        return self.name != self.owner

    @property
    def is_function(self) -> bool:
        return self.primary is not None and self.primary.merge is not Merge.UNION

    @property
    def table(self) -> Table:
        """The primary one, of a relation that has it."""
        assert self.primary
        return self.primary

    @property
    def home(self) -> Source:
        """All its tuples."""
        if self.primary:
            return self.primary.source()
        assert self.plain
        return self.plain

    @property
    def tables(self) -> list[Table]:
        return [*filter(None, [self.primary]), *self.copies.values()]

    def drop_plain(self, heap: Heap) -> None:
        if self.plain:
            heap.free(self.plain.rows)
        self.plain = None

    def finish(self) -> None:
        self.is_growing = False
        for table in self.tables:
            table.drop_delta()

    def free(self, heap: Heap) -> None:
        self.drop_plain(heap)
        for table in self.tables:
            table.free()
