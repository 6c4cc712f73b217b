"""LLVM's own codes, as bitcode stores them. Each member is named as LLVM spells it, unless it says otherwise."""

from enum import IntEnum


class Opcode(IntEnum):
    """The code of an instruction's record."""

    FLOAT_BINARY = 0
    """No record has this code. It stands for a `BINARY` whose operands are floats, or vectors of them."""
    BINARY = 2
    """Any `Binary` operator."""
    CAST = 3
    """Any `Cast`."""
    EXTRACTELEMENT = 6
    INSERTELEMENT = 7
    SHUFFLEVECTOR = 8
    RET = 10
    BR = 11
    SWITCH = 12
    INVOKE = 13
    UNREACHABLE = 15
    PHI = 16
    ALLOCA = 19
    LOAD = 20
    VA_ARG = 23
    EXTRACTVALUE = 26
    INSERTVALUE = 27
    COMPARE = 28
    """`icmp` or `fcmp`."""
    SELECT = 29
    INDIRECTBR = 31
    CALL = 34
    FENCE = 36
    RESUME = 39
    ATOMIC_LOAD = 41
    GETELEMENTPTR = 43
    STORE = 44
    ATOMIC_STORE = 45
    CMPXCHG = 46
    LANDINGPAD = 47
    FNEG = 56
    CALLBR = 57
    FREEZE = 58
    ATOMICRMW = 59


class Binary(IntEnum):
    """Floats share these codes: `fadd` is `ADD`, `fdiv` is `SDIV`, and `frem` is `SREM`."""

    ADD = 0
    SUB = 1
    MUL = 2
    UDIV = 3
    SDIV = 4
    UREM = 5
    SREM = 6
    SHL = 7
    LSHR = 8
    ASHR = 9
    AND = 10
    OR = 11
    XOR = 12


class Cast(IntEnum):
    TRUNC = 0
    ZEXT = 1
    SEXT = 2
    FPTOUI = 3
    FPTOSI = 4
    UITOFP = 5
    SITOFP = 6
    FPTRUNC = 7
    FPEXT = 8
    PTRTOINT = 9
    INTTOPTR = 10
    BITCAST = 11
    ADDRSPACECAST = 12
    PTRTOADDR = 13


FLOAT_CASTS = Cast.FPTOUI, Cast.FPTOSI, Cast.UITOFP, Cast.SITOFP, Cast.FPTRUNC, Cast.FPEXT


class Predicate(IntEnum):
    """Of `icmp`. The codes below `EQ` are those of `fcmp`."""

    EQ = 32
    NE = 33
    UGT = 34
    UGE = 35
    ULT = 36
    ULE = 37
    SGT = 38
    SGE = 39
    SLT = 40
    SLE = 41


class Atomic(IntEnum):
    """The operation of an `atomicrmw`. All that are not listed compute the new value from the old one."""

    XCHG = 0
