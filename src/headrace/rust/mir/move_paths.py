"""The parts of locals that are moved or assigned on their own, and where that happens."""

from collections.abc import Iterator

from headrace.rust.mir.body import Body
from headrace.rust.mir.effects import Effect
from headrace.rust.mir.places import Place, Projection

_OPAQUE_CAST = Projection("downcast")
_WRITES = {Effect.ASSIGN, Effect.RECEIVE_RESULT, Effect.RECEIVE_OUTPUT}
_ACCESSES = {
    *(Effect.COPY, Effect.MOVE, Effect.SHARE, Effect.BORROW_MUTABLY, Effect.GUARD),
    *(Effect.READ_LENGTH, Effect.READ_DISCRIMINANT, Effect.FAKE_READ, Effect.MENTION),
}


class MovePaths:
    """Paths are numbered as rustc numbers them: the locals, then the parts in order of appearance.

    rustc has no paths for the fields of a union or of a type with a destructor. The dump marks neither, so here they
    have some.
    """

    def __init__(self, body: Body) -> None:
        self._body = body
        self.of_local = {local: path for path, local in enumerate(body.types)}
        self.children: dict[tuple[int, Projection], int] = {}
        self.moved: list[tuple[int, int]] = []
        """Paths and statements, like the lists below."""
        self.assigned: list[tuple[int, int]] = []
        self.assigned_on_arrival: list[tuple[int, int]] = []
        """A call's result is there only in the block to which the call returns."""
        self._union_fields: dict[int, set[int]] = {}
        """For a path, the moved fields that a union could have."""

        field_writes: list[tuple[Place, int]] = []
        assign, free, move, fake_read = Effect.ASSIGN, Effect.FREE, Effect.MOVE, Effect.FAKE_READ
        for at, effects in enumerate(body.effects):
            for effect, place in effects:
                if effect is assign and place.projections:
                    self._create(place)  # rustc numbers a destination before the operands.
            for effect, place in effects:
                if effect is free or effect is move:
                    self._move(place, at)
                elif effect in _WRITES:
                    self._write(effect, place, at)
                    if place.projections:
                        field_writes.append((place, at))
                elif effect is fake_read:
                    self._create(place)
        for place, at in field_writes:
            self._refill_union(place, at)

    def accessed(self) -> Iterator[tuple[int, int]]:
        """A place that has no path counts as the nearest that holds it."""
        for at, effects in enumerate(self._body.effects):
            for effect, place in effects:
                if effect in _ACCESSES:
                    yield self._nearest(place)[0], at

    def _nearest(self, place: Place) -> tuple[int, bool]:
        """The path of the longest prefix that has one, and whether that is the whole place."""
        path = self.of_local[place.local]
        for projection in place.projections:
            if projection == _OPAQUE_CAST:
                continue
            if (child := self.children.get((path, _as_step(projection)))) is None:
                return path, False
            path = child
        return path, True

    def _create(self, place: Place) -> int | None:
        """None for a place behind a reference, a raw pointer or a variable index, whose prefixes still get paths."""
        path = self.of_local[place.local]
        if place.projections:
            for projection, pointer in zip(place.projections, self._body.pointers(place), strict=True):
                if pointer in ("reference", "raw") or (projection.kind == "index" and projection.elements is None):
                    return None
                if projection != _OPAQUE_CAST:
                    path = self._child(path, _as_step(projection))
        return path

    def _child(self, parent: int, step: Projection) -> int:
        return self.children.setdefault((parent, step), len(self.of_local) + len(self.children))

    def _move(self, place: Place, at: int) -> None:
        last = place.projections[-1] if place.projections else None
        if last and ".." in last.key:
            # A part of an array is moved element by element, so that no two paths overlap.
            if (array := self._create(place.prefix(-1))) is not None:
                self.moved += [(self._child(array, _element(index)), at) for index in last.elements or ()]
        elif (path := self._create(place)) is not None:
            self.moved.append((path, at))
            for length, projection in enumerate(place.projections):
                if "ManuallyDrop<" in projection.type or "&" in projection.type:
                    parent, field = (self._nearest(place.prefix(each))[0] for each in (length, length + 1))
                    self._union_fields.setdefault(parent, set()).add(field)

    def _write(self, effect: Effect, place: Place, at: int) -> None:
        if effect is not Effect.RECEIVE_RESULT:
            if (path := self._create(place)) is not None:
                self.assigned.append((path, at))
            return
        for target in self._body.targets[at]:
            if target not in self._body.cleanup and (path := self._create(place)) is not None:
                self.assigned_on_arrival.append((path, target))

    def _refill_union(self, place: Place, at: int) -> None:
        """Writing one field of a union fills them all. In a struct, taking that to be so can only hide an error."""
        parent, is_exact = self._nearest(place.prefix(-1))
        if is_exact and place.projections[-1].kind == "field":
            others = self._union_fields.get(parent, set()) - {self._nearest(place)[0]}
            self.assigned += [(field, at) for field in sorted(others)]


def _as_step(projection: Projection) -> Projection:
    """An element goes by its index alone."""
    return _element(int(projection.key.partition(" ")[0])) if " of " in projection.key else projection


def _element(index: int) -> Projection:
    return Projection("index", f"{index} of 0")
