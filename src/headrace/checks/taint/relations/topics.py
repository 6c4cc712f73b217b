"""What an expression mentions, by its spelling alone. Only the branches that share a topic with a copy are read."""

from collections import defaultdict
from collections.abc import Iterable

from headrace.checks.taint.relations.instructions import Instructions
from headrace.checks.taint.relations.writers import Writers
from headrace.llvm.code import Kind, Op
from headrace.ops.arrays import NONE

Topic = tuple[str, int]
"""A variable or call, a member of any struct, or an object that a helper may look into."""
_NO_TOPICS: frozenset[Topic] = frozenset()
_OPERATIONS_DEEP = 40


class Topics:
    def __init__(self, code: Instructions, writers: Writers) -> None:
        self._code, self._writers = code, writers
        self._found: dict[int, frozenset[Topic]] = {}
        self._holders: dict[tuple[int, int], set[Topic]] = defaultdict(set)
        """By function and member, the objects that it was seen to be loaded from."""

    def of(self, row: int, depth: int = _OPERATIONS_DEEP) -> frozenset[Topic]:
        """With those of all that is assigned to its variables."""
        code = self._code
        if code.block[row] == NONE or not depth:
            return _NO_TOPICS
        if row not in self._found:
            op, operands, own = code.op[row], code.operands[row], _NO_TOPICS
            if op == Op.LOAD and not code.is_variable[operands[0]]:
                own, operands = frozenset(self._of_memory(operands[0])), ()
            elif op == Op.CALL:
                own = frozenset([("call", row), *self._objects(operands[1:])])
                operands = [each for each in operands[1:] if code.kind[each] == Kind.INTEGER]
            elif op == Op.LOCAL and code.is_variable[row]:
                own, operands = frozenset([("variable", row)]), [code.operands[each][1] for each in code.stores_to[row]]
            # A variable that is computed from itself meets what it has so far.
            self._found[row] = own
            self._found[row] = own.union(*(self.of(each, depth - 1) for each in operands))
        return self._found[row]

    def of_operands(self, row: int) -> frozenset[Topic]:
        """Of a call or a store. These also have the objects that their numbers are loaded from."""
        code, operands = self._code, self._code.operands[row][1:]
        found = _NO_TOPICS.union(self._objects(operands), *map(self.of, operands))
        members = {member for kind, member in found if kind == "member"}
        return found.union(*(self._holders[code.function[row], member] for member in members))

    def _of_memory(self, address: int) -> Iterable[Topic]:
        if (member := self._code.field[address]) == NONE:
            return self._objects([address])
        self._holders[self._code.function[address], member].update(self._objects([address]))
        return [("member", member)]

    def _objects(self, pointers: Iterable[int]) -> Iterable[Topic]:
        code = self._code
        paths = (path for each in pointers if code.kind[each] == Kind.POINTER for path in self._writers.paths(each))
        return [("object", path[0]) for path in paths if not code.is_constant(path[0])]
