"""Finds the instructions of a function that may change what a pointer leads to.

Memory is told apart by how the function spells its address, so two parameters are taken not to overlap.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from headrace.checks.taint.relations.instructions import Instructions, Versions
from headrace.llvm.code import Code, Kind, Numbers, Op
from headrace.memory.effects import NEW, AccessPath, Root, argument, written_pointers
from headrace.memory.models import Models
from headrace.ops.arrays import NONE

Path = tuple[int, ...]
"""A variable, parameter or call, then the member that each access from there picks. `NONE` stands for any member.

`request->name[0]` is the parameter `request`, the member `name`, and `NONE`.
"""
Paths = frozenset[Path]

_LONGEST_PATH, _MOST_PATHS, _COPIES_DEEP = 5, 6, 30
_CALLS_DEEP, _MOST_USES = 2, 200
"""A function that is further down or has more stores and calls than this, is taken to write all that it is given."""
_RETURN_PART_OF_ARGUMENT = {
    *("strchr", "strrchr", "strchrnul", "strstr", "strcasestr", "strpbrk", "memchr", "memrchr", "memmem", "strtok"),
    *("strtok_r", "stpcpy", "mempcpy", "strcpy", "strcat", "strncpy", "memcpy", "fgets"),
}


class Writers:
    def __init__(self, code: Instructions, written_arguments: Sequence[int]) -> None:
        """`written_arguments` has, for each external function, a bit for each argument that it may write through."""
        self._code, self._written_arguments = code, written_arguments
        self._of_variable: dict[int, Paths] = {}
        self._depth = 0
        self._uses_by_root, self._may_write = cache(self._find_uses), cache(self._find_whether_writes)
        self.versions, self._versions_of = cache(self._find_versions), cache(code.versions)
        self._own_calls = cache(self._find_own_calls)

    def paths(self, pointer: int) -> Paths:
        """Of the memory that the pointer leads to."""
        code, member = self._code, NONE
        while (op := code.op[pointer]) in (Op.ADDRESS, Op.CAST):
            if member == NONE and op == Op.ADDRESS:
                member = code.field[pointer]
            pointer = code.operands[pointer][0]
        if op == Op.LOAD and code.is_variable[address := code.operands[pointer][0]]:
            found = self._variable_paths(address)
        elif op == Op.LOAD:
            found = frozenset((*path, NONE)[:_LONGEST_PATH] for path in self.paths(address))
        elif op == Op.CALL and code.library_name(pointer) in _RETURN_PART_OF_ARGUMENT and code.arguments(pointer):
            found = self.paths(code.arguments(pointer)[0])
        elif op == Op.CALL and code.is_helper(callee := code.callee(pointer)):
            found = self.in_caller(
                self._union(code.returns[callee][0], code.operands[code.returns[callee][0]]), callee, pointer
            )
            found |= {(pointer, NONE)}
        elif op in (Op.PHI, Op.SELECT):
            found = self._union(pointer, code.operands[pointer][op == Op.SELECT :])
        else:
            return frozenset() if op == Op.INTEGER else frozenset([(pointer, member)])
        return found if member == NONE else frozenset((*path[:-1], member) for path in found)

    def _variable_paths(self, variable: int) -> Paths:
        if (found := self._of_variable.get(variable)) is None:
            return self._union(variable, [self._code.operands[store][1] for store in self._code.stores_to[variable]])
        return found

    def _union(self, holder: int, pointers: Sequence[int]) -> Paths:
        if holder not in self._of_variable:
            # A pointer that is computed from itself, as in `node = node->next`, meets what was found so far.
            self._of_variable[holder] = frozenset()
            self._depth += 1
            for pointer in pointers:
                found = self.paths(pointer) if self._depth <= _COPIES_DEEP else {(holder, NONE)}
                self._of_variable[holder] = _few(self._of_variable[holder] | found)
            self._depth -= 1
        return self._of_variable[holder]

    def in_caller(self, paths: Paths, function: int, call: int) -> Paths:
        """The same memory, as the function that makes this call spells it."""
        code, found = self._code, set()
        arguments = code.arguments(call)
        for root, member, *rest in paths:
            if code.op[root] == Op.GLOBAL:
                found.add((root, member, *rest))
            elif code.op[root] == Op.PARAMETER and (position := root - code.first_row[function]) < len(arguments):
                for given in self.paths(arguments[position]):
                    found.add((*given[:-1], given[-1] if member == NONE else member, *rest)[:_LONGEST_PATH])
        return frozenset(found)

    def in_callee(self, paths: Paths, function: int, call: int) -> Paths:
        """The same memory, as the function that this call goes to spells it."""
        code = self._code
        found = {path for path in paths if code.op[path[0]] == Op.GLOBAL}
        for position, pointer in enumerate(code.arguments(call)[: code.parameter_count[function]]):
            for given in self.paths(pointer) if code.kind[pointer] == Kind.POINTER else ():
                parameter = code.first_row[function] + position
                found |= {(parameter, *path[len(given) - 1 :]) for path in paths if _leads_to(given, path)}
        return frozenset(found)

    def _find_versions(self, function: int, paths: Paths) -> Versions:
        code = self._code
        # In a huge function, asking the callees of each callee would cost more than all else.
        is_huge = len(code.stores_and_calls[function]) > _MOST_USES
        return self._versions_of(
            frozenset(row for path in paths for row in self._writers(function, path, 1 if is_huge else _CALLS_DEEP))
        )

    def _find_whether_writes(self, function: int, path: Path, depth: int) -> bool:
        if not depth or len(self._code.stores_and_calls[function]) > _MOST_USES:
            return True
        return next(self._writers(function, path, depth - 1), None) is not None

    def _writers(self, function: int, path: Path, depth: int) -> Iterator[int]:
        code, root = self._code, path[0]
        if code.is_constant(root) and len(path) == 2:
            return
        has_escaped = False
        uses = self._uses_by_root(function).get(root, {})
        for given, (row, position) in ((each, use) for each in uses if _leads_to(each, path) for use in uses[each]):
            if code.op[row] == Op.STORE:
                has_escaped |= position == 1 and code.op[root] == Op.LOCAL
                if position == 0 and len(given) == len(path):
                    yield row
            elif len(given) == len(path) and code.number[row] >> min(position, 63) & 1:
                # The argument is `byval`, so the callee has a copy.
                continue
            elif (callee := code.callee(row)) == NONE:
                yield row
            elif not code.is_defined[callee]:
                if self._written_arguments[callee] >> min(position, 62) & 1:
                    yield row
            elif position < code.parameter_count[callee]:
                own = (code.first_row[callee] + position, *path[len(given) - 1 :])
                if self._may_write(callee, own, depth):
                    yield row
        if has_escaped or code.op[root] == Op.GLOBAL:
            for callee, rows in self._own_calls(function).items():
                if has_escaped or not depth or callee == NONE or self._may_write(callee, path, depth):
                    yield from rows

    def _find_own_calls(self, function: int) -> dict[int, list[int]]:
        """The calls that may run the program's own code, by callee."""
        code, found = self._code, defaultdict(list)
        for row in code.stores_and_calls[function]:
            if code.op[row] == Op.CALL and not code.library_name(row):
                found[code.callee(row)].append(row)
        return found

    def _find_uses(self, function: int) -> dict[int, dict[Path, list[tuple[int, int]]]]:
        """By root and path: each store or call that is given such a pointer, with the position of that."""
        code, found = self._code, defaultdict[int, dict[Path, list[tuple[int, int]]]](dict)
        for row in code.stores_and_calls[function]:
            for position, pointer in enumerate(code.operands[row][code.op[row] == Op.CALL :]):
                for path in self.paths(pointer) if code.kind[pointer] == Kind.POINTER else ():
                    found[path[0]].setdefault(path, []).append((row, position))
        return found


def written_arguments(code: Code, models: Models) -> Numbers:
    """For each function of the library, or inline copy of one, a bit for each argument that it may write through."""
    functions = code.functions
    masks = np.full(len(functions), -1)
    for function, (symbol, is_defined) in enumerate(zip(functions.symbols, functions.is_defined.tolist(), strict=True)):
        is_library = not is_defined or symbol.endswith(".inline")
        if is_library and (model := models.find(symbol.removesuffix(".inline"))) is not None:
            masks[function] = 0
            if "printf" in symbol or "syslog" in symbol:
                # Their models allow for `%n`, which would make every string that they print unknown.
                masks[function] = "sprintf" in symbol or "nprintf" in symbol
                continue
            for pointer in written_pointers(model):
                if pointer == argument(pointer.position):
                    masks[function] |= 1 << min(pointer.position, 62)
                elif pointer != NEW and pointer != AccessPath(Root.STATE, name=pointer.name):
                    masks[function] = -1
    return masks


def _few(paths: Paths) -> Paths:
    """A pointer that is spelled in many ways stands for any member, and at last for the shortest of those ways."""
    if len(paths) <= _MOST_PATHS:
        return paths
    vague = {(root, *[NONE] * len(members)) for root, *members in paths}
    return frozenset(sorted(vague, key=lambda path: (len(path), path))[:_MOST_PATHS])


def _leads_to(start: Path, path: Path) -> bool:
    """Whether the second may be the memory of the first, or be reached from there."""
    if len(start) > len(path) or start[0] != path[0]:
        return False
    for one, other in zip(start, path, strict=False):
        if one != other and one != NONE and other != NONE:
            return False
    return True
