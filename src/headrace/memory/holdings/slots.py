"""What each word of a Rust value is, by its type: a pointer of some class, or none at all.

The variants of an enum share their words, so a `Result` mixes the pointers of its value with those of its error. When
either is moved out, its own type sorts them again.
"""

import re
from functools import cache
from typing import NamedTuple

import numpy as np

from headrace.analysis.pointers.constraints import PLAIN_DATA
from headrace.llvm.code import Kind, Numbers, Op, Promise
from headrace.llvm.mangling import Language
from headrace.llvm.source_types import VOID, TypeKind
from headrace.llvm.type_model import TypeModel
from headrace.llvm.uses import Places, Uses
from headrace.memory.holdings.classes import FUNCTION, Classes
from headrace.ops.arrays import NONE, Words, where
from headrace.ops.relations import number_rows

NOTHING = NONE - 1
"""In place of a class: the word is no pointer."""
_OWNING = ("Arc<", "Rc<", "Weak<", "Unique<", "alloc::boxed::Box<", "&")
"""The raw pointers in these lead to what they are declared to."""
_COUNTING = ("Vec<", "RawTableInner", "Range<", "Layout", "alloc::boxed::Box<", "&", "*")
"""The numbers in these are no addresses."""
_TRAIT = re.compile(r"\(?dyn ([\w:]+)")
_LONGEST_CHAIN = 3


class _Slot(NamedTuple):
    held: int
    """A class, `NOTHING`, or `NONE` if it may be any pointer."""
    target: int = VOID


_ANY, _EMPTY = _Slot(NONE), _Slot(NOTHING)


class Slots:
    def __init__(self, uses: Uses, classes: Classes, object_types: Words) -> None:
        code, values, evidence = uses.code, uses.values, uses.code.typing.evidence
        self._uses, self._classes, self._model, self._width = uses, classes, TypeModel(code.typing), code.pointer_size
        self._at, is_rust = cache(self._find), code.written_in(Language.RUST)
        self._pointee = np.where(values.op == Op.PARAMETER, evidence.declared, object_types * (values.op == Op.LOCAL))
        """For each value, the type that it points to, or `VOID`."""
        returning = where(code.functions.promise(Promise.RETURNS_IN_MEMORY) & code.functions.is_defined)
        results = classes.types.target[evidence.declared[code.functions.value[returning]]]
        self._pointee[code.functions.body_starts[returning]] = results
        referents = where(evidence.held != VOID)
        self._pointee[referents] = classes.rust_referents.target[evidence.held[referents]]
        self._pointee[~is_rust] = VOID

        self.of_load = np.full(len(values), NONE, np.uint32)
        """For each value, the class that the place which it is loaded from holds."""
        loads = where((values.op == Op.LOAD) & (values.kind == Kind.POINTER) & is_rust)
        places = uses.places(values.address(loads))
        for _ in range(_LONGEST_CHAIN):
            is_known = self._pointee[places.base] != VOID
            done, (held, target) = loads[is_known], self._slots(places[is_known])
            self.of_load[done] = np.where(held == NOTHING, np.uint32(NONE), held)
            self._pointee[done] = np.where(self._pointee[done] == VOID, target, self._pointee[done])
            loads, places = loads[~is_known], places[~is_known]
        numbers = where((values.op == Op.LOAD) & (values.kind == Kind.INTEGER) & (values.size == self._width) & is_rust)
        self.counts = numbers[self._slots(uses.places(values.address(numbers)))[0] == NOTHING]
        """The loads of a word that is no pointer, such as a length."""

    def of_words(self, pointers: Words, offsets: Numbers) -> Words:
        """The class of the word so many bytes from each pointer. A pointer may be a node that is no value."""
        found, rows = np.full_like(pointers, NONE), where(pointers < len(self._pointee))
        found[rows] = self._slots(self._uses.places(pointers[rows]).moved(offsets[rows]))[0]
        return found

    def of_table(self, wide: int) -> int:
        """The class of the table in a pointer to a trait object, or to a struct that ends in one."""
        model = self._model
        if [each.name for each in model.members(wide)] != ["pointer", "vtable"]:
            return self._classes.table
        tail = model.target[model.members(wide)[0].type]
        while model.kind[tail] == TypeKind.STRUCT and (members := model.members(tail)):
            tail = members[-1].type
        found = _TRAIT.match(self._classes.names[tail])
        return self._classes.of_trait(found[1]) if found else self._classes.table

    def _slots(self, places: Places) -> Words:
        types = self._pointee[places.base] * ((places.offset >= 0) & (places.stride % self._width == 0))
        which, pairs = number_rows(np.stack([types, (places.offset * (types != VOID)).astype(np.uint32)]))
        found = [self._at(whole, offset, False, False) for whole, offset in pairs.T.tolist()]
        slots: Words = np.array(found, np.uint32).reshape(-1, 2)[which].T
        return slots

    def _find(self, whole: int, offset: int, is_owned: bool, is_counted: bool) -> _Slot:
        model, classes = self._model, self._classes
        kind, size, name = model.kind[whole], model.size[whole], classes.names[whole]
        if kind == TypeKind.VOID or offset >= size:
            return _ANY
        if kind == TypeKind.POINTER:
            return self._pointer(whole, is_owned)
        if kind == TypeKind.ARRAY:
            element = model.target[whole]
            is_buffer = classes.is_bytes[whole] and size >= self._width
            return _ANY if is_buffer else self._at(element, offset % max(model.size[element], 1), False, False)
        if kind not in (TypeKind.STRUCT, TypeKind.UNION):
            return _ANY if kind == TypeKind.INTEGER and size >= self._width and not is_counted else _EMPTY

        if offset == 0 and classes.rust_referents.held[whole] == PLAIN_DATA:
            return _Slot(PLAIN_DATA)
        members, found = model.members(whole), set()
        is_owned, is_counted = is_owned or name.startswith(_OWNING), is_counted or name.startswith(_COUNTING)
        for member in members:
            if model.kind[member.type] == TypeKind.VOID:
                return _ANY
            if member.start < 8 * (offset + self._width) and 8 * offset < member.end:
                inner = self._at(member.type, max(offset - member.start // 8, 0), is_owned, is_counted)
                found.add(
                    _Slot(self.of_table(whole))
                    if member.name == "vtable" and len(members) == 2 and offset and name.startswith(_COUNTING)
                    else inner
                )
        found.discard(_EMPTY)
        # A vector's pointer is declared to lead to bytes, whatever its elements are.
        if found and name.startswith("RawVec<"):
            return self._elements(model.target[whole])
        return (
            _EMPTY
            if not found
            else found.pop()
            if len(found) == 1
            else _Slot(classes.of_any(each.held for each in found))
        )

    def _pointer(self, pointer: int, is_owned: bool) -> _Slot:
        model, target = self._model, self._model.target[pointer]
        if model.kind[target] == TypeKind.FUNCTION:
            return _Slot(FUNCTION)
        if not (is_owned or self._classes.types.is_reference[pointer]):
            return _ANY
        return _Slot(self._classes.rust_referents.held.item(pointer), target)

    def _elements(self, element: int) -> _Slot:
        if not self._model.size[element]:
            return _ANY
        return _Slot(self._classes.of_rust_type.item(element) if self._classes.has_pointer[element] else PLAIN_DATA)
