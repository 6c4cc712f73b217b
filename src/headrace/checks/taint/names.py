"""What the source calls the memory that a step of a path touches."""

import numpy as np

from headrace.llvm.code import Op
from headrace.llvm.uses import LONGEST_CHAIN
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE


class Names:
    def __init__(self, program: AnalysedProgram) -> None:
        self._listing, self._values, self._types = program.listing, program.values, program.address_types

    def first_operand(self, row: int) -> int:
        operands = self._values.operands
        return int(operands.values[operands.starts[row]])

    def of_place(self, address: int) -> str | None:
        """The variable that the address lies in, with its members. Behind a pointer, `struct.member`."""
        base, places = self._base(address), self._types.places[self._types.number[address]]
        members = [each for each in places[0].path if each.name] if len(places) == 1 else []
        owner = self._listing.name(base) if self._values.op[base] in (Op.LOCAL, Op.GLOBAL) else None
        if owner is None and members:
            owner = members[0].struct
        return owner and ".".join([owner, *(each.name for each in members)])

    def through(self, address: int) -> str:
        pointer = self._of_pointer(self._base(address))
        return f"through `{pointer}`" if pointer else "through a pointer"

    def of_text(self, pointer: int) -> str:
        """The characters that a pointer leads to."""
        if self._values.op[pointer] in (Op.EXTRACT, Op.CAST):
            return self.of_text(self.first_operand(pointer))
        if self._values.op[pointer] == Op.CALL:
            callee = self._callee(pointer)
            return f"the result of `{callee}`" if callee else "the result of this call"
        if name := self._of_pointer(pointer):
            return f"what `{name}` points to"
        if name := self.of_place(pointer):
            return f"`{name}`"
        return self.of_text(base) if (base := self._base(pointer)) != pointer else "what this pointer leads to"

    def _of_pointer(self, pointer: int) -> str | None:
        if self._values.op[pointer] != Op.LOAD:
            return None
        address = self.first_operand(pointer)
        holder = self.of_place(address)
        return holder or ((outer := self._of_pointer(self._base(address))) and f"*{outer}")

    def _callee(self, call: int) -> str | None:
        callee = self._values.callee(np.array([call], np.uint32)).item()
        return None if callee == NONE else self._listing.short_name(callee)

    def _base(self, address: int) -> int:
        for _ in range(LONGEST_CHAIN):
            if self._values.op.item(address) != Op.ADDRESS:
                break
            address = self.first_operand(address)
        return address
