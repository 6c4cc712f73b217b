"""Prepares the standard library of C++ or Rust, most of which is compiled into the program.

Every container, string and smart pointer goes through the same few functions, where the pointers of all their users
would meet. So a call of the library gets its own copy of the callee, and of all that this calls in the library. A body
that has a model gives way to it, and what nothing leads to is dropped.
"""

import re
from dataclasses import replace

import numpy as np

from headrace.llvm.code import EVERY, Code, GlobalFlag, Kind, Op
from headrace.llvm.listing import Provenance
from headrace.llvm.mangling import Language, is_generic, source_name
from headrace.llvm.rebuilding import body_owners, first_instances, rebuild
from headrace.llvm.uses import Uses
from headrace.memory.holdings.references import with_plain_member_pointers, with_references
from headrace.memory.models import Models
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, owners, where
from headrace.ops.relations import closure, distinct, group, join, pair_keys, reachable, select

_LEAST_GROWTH = 150_000
"""The copies may add half of the program's values, or this many. The smallest functions are copied first."""
_LIMITS = (1 << 20, 20_000, 8000, 4000, 2000, 1000, 500, 250, 120, 60, 30, 15, 0)
"""The sizes, with all callees, up to which functions are copied. The first that fits is taken."""
_FAVOUR = 64
"""How many times smaller a function counts if it is not generic, and so serves all types."""
_SYSTEM = ("std::fs::", "std::process::", "std::net::", "std::env::", "std::os::", "std::path::")
"""These of Rust's are always copied, so that each of the program's calls has a source or a sink of its own."""
_DESTRUCTOR = re.compile(r"::(drop_in_place|drop|drop_slow|~\w+)$")


def specialise(code: Code, models: Models, is_dependency: Mask) -> tuple[Code, Provenance]:
    """`is_dependency` marks the functions that, like the library's, matter only if the program leads to them."""
    code = _with_split_structs(with_plain_member_pointers(with_references(code)))
    values, functions, owner = code.values, code.functions, body_owners(code)
    is_optional, has_body = functions.is_library | is_dependency, functions.is_defined.copy()
    library = where(functions.is_library & has_body)
    has_body[library] = [not models.replaces_body(functions.symbols[each]) for each in library.tolist()]
    is_kept = lookup(has_body, owner, True) & ~_never_read(code, lookup(is_optional, owner, False))
    references = _References(code, owner, is_kept, has_body & ~is_optional)
    sizes = np.bincount(owner[is_kept & (owner != NONE)], minlength=len(functions)).astype(np.uint32)

    is_copyable = functions.is_library & has_body & _handles_pointers(code) & references.is_live
    plan = _Plan(code, references, is_copyable, sizes)
    originals, (copied, root) = where(plan.is_original), join(plan.closures, plan.slot[plan.callee[plan.roots]])
    source, keys = np.append(originals, copied), pair_keys(root, copied)
    order, context = np.argsort(keys), np.append(np.full_like(originals, NONE), root)
    root_at, callee_at = np.full((2, len(values)), NONE, np.uint32)
    root_at[plan.calls[plan.roots]], callee_at[plan.calls] = np.arange(len(plan.roots)), plan.callee

    def redirect(callers: Words, rows: Words, callees: Words) -> Words:
        within = np.where(context[callers] == NONE, root_at[rows], context[callers])
        is_followed = (within != NONE) & is_copyable[callees] & (callee_at[rows] == callees)
        chosen, found = where(is_followed), np.full_like(callees, NONE)
        found[chosen] = len(originals) + order[keys[order].searchsorted(pair_keys(within[chosen], callees[chosen]))]
        return found

    code = replace(code, functions=replace(functions, is_exported=functions.is_exported & ~is_optional))
    is_kept &= references.is_used | (owner != NONE)
    rebuilt, old = rebuild(code, source, has_body[source], is_kept, redirect)
    new_row = np.full(len(values), NONE, np.uint32)
    new_row[old[::-1]] = np.arange(len(old))[::-1]
    dropped = [functions.symbols[each] for each in where(is_dependency & ~references.is_live).tolist()]
    made_for = lookup(new_row[plan.calls[plan.roots]], context, NONE)
    return rebuilt, Provenance(
        first_instances(source, len(functions))[source], made_for, is_dependency[source], dropped
    )


def _with_split_structs(code: Code) -> Code:
    """rustc passes a struct in two registers as one argument, where clang has two parameters. So it is given twice."""
    values, functions, (calls, callees) = code.values, code.functions, code.values.direct_calls()
    used, user = values.operands.values, owners(values.operands.starts)
    is_short = mask_of(calls[values.operands.counts[calls] <= functions.parameter_count[callees]], len(values))
    is_split = is_short[user] & (values.kind[used] == Kind.AGGREGATE) & (values.size[used] > code.pointer_size)
    if not is_split.any():
        return code
    operands = group(len(values), user.repeat(1 + is_split), used.repeat(1 + is_split))
    return replace(code, values=replace(values, operands=operands))


def _never_read(code: Code, is_wanted: Mask) -> Mask:
    """The wanted locals that are only written, with their stores. rustc makes one for each variable, for debuggers."""
    uses, values = Uses(code), code.values
    addresses = values.having(Op.ADDRESS)
    base = np.arange(len(values), dtype=np.uint32)
    base[addresses] = values.address(addresses)
    is_member = (uses.user_op == Op.ADDRESS) & (values.op[uses.used] == Op.LOCAL)
    is_written = uses.is_first & ((uses.user_op == Op.STORE) | is_member)
    is_dead: Mask = (values.op == Op.LOCAL) & is_wanted & ~mask_of(base[uses.used[~is_written]], len(values))
    is_dead[addresses] = is_dead[base[addresses]]
    stores = values.having(Op.STORE)
    is_dead[stores] = is_dead[values.address(stores)]
    return is_dead


def _handles_pointers(code: Code) -> Mask:
    """The functions that take or give one. A destructor is called from too many places, and few keep one."""
    values, functions, returns = code.values, code.functions, code.values.having(Op.RETURN)
    returns, parameters = returns.compress(values.operands.counts[returns] != 0), values.having(Op.PARAMETER)
    is_pointer = values.kind[np.append(values.operand(returns, 0), parameters)] >= Kind.POINTER
    handles = mask_of(values.function[np.append(returns, parameters)[is_pointer]], len(functions))
    stores = values.having(Op.STORE)
    stores = stores[
        (values.kind[values.stored(stores)] == Kind.POINTER) & (values.op[values.stored(stores)] == Op.LOAD)
    ]
    is_member = values.op[values.address(stores)] == Op.ADDRESS
    is_member[is_member] = values.op[values.address(values.address(stores[is_member]))] != Op.LOCAL
    calls, callees = values.direct_calls()
    is_cxx = functions.is_library & (functions.language == Language.CXX)
    callers = group(len(functions), *select(np.stack([callees, values.function[calls]]), is_cxx[callees]))
    # What it calls through a pointer may keep one too, as the manager of a `std::function` does.
    indirect = values.having(Op.CALL)
    indirect = values.function[indirect[values.callee(indirect) == NONE]]
    keeps = reachable(callers, np.append(values.function[stores[is_member]], indirect[is_cxx[indirect]]))
    for function in where(handles & functions.is_library & ~keeps).tolist():
        name = source_name(functions.symbols[function])
        handles[function] = not (name and _DESTRUCTOR.search(name.paths[0]))
    return handles


class _References:
    """What each function and each constant names. The row of a function's address stands for all of its body."""

    def __init__(self, code: Code, owner: Words, is_kept: Mask, is_own: Mask) -> None:
        values, functions, given, uses = code.values, code.functions, code.initializers, Uses(code)
        holder = np.where(owner == NONE, np.arange(len(values), dtype=np.uint32), lookup(functions.value, owner, 0))
        is_call = uses.is_first & (uses.user_op == Op.CALL) & (values.op[uses.used] == Op.FUNCTION)
        # `format!` and `std::function` store the address of a helper, in which all their uses would else meet.
        is_stored = (uses.user_op == Op.STORE) & (values.op[uses.used] == Op.FUNCTION)
        is_call |= is_stored & lookup(functions.is_library, values.function[uses.user], False)
        named = np.hstack([select(np.stack([uses.user, uses.used]), ~is_call), [given.owner, given.value]])
        named = select(named, is_kept[named[0]] & (owner[named[1]] == NONE))
        self.named = distinct(np.stack([holder[named[0]], named[1]]))
        """All but the direct calls."""
        is_call &= is_kept[uses.user]
        self.calls, self.callee = uses.user[is_call], values.detail[uses.used[is_call]]

        is_main = np.array([each == "main" for each in functions.symbols], np.bool_)
        variables = where(values.has_flag(EVERY, GlobalFlag.EXPORTED))
        starts = functions.value[is_own | is_main], functions.value[code.constructors], variables, [*code.sections]
        self.starts = np.concatenate(starts).astype(np.uint32)
        edges = np.hstack([self.named, functions.value[np.stack([values.function[self.calls], self.callee])]])
        self.is_used = reachable(group(len(values), *edges), self.starts)
        """For each row outside a body."""
        self.is_live: Mask = self.is_used[functions.value]


class _Plan:
    """Chooses the *roots*: the calls in original functions that get copies."""

    def __init__(self, code: Code, references: _References, is_copyable: Mask, sizes: Words) -> None:
        functions, count, copyable = code.functions, len(code.functions), where(is_copyable)
        self.calls, self.callee = references.calls, references.callee
        caller = code.values.function[self.calls]
        inner = distinct(select(np.stack([caller, self.callee]), is_copyable[caller] & is_copyable[self.callee]))
        self.closures, self.slot = closure(group(count, *inner), copyable), np.full(count, NONE, np.uint32)
        self.slot[copyable] = np.arange(len(copyable))
        cost = np.zeros(count)
        cost[copyable] = np.bincount(owners(self.closures.starts), sizes[self.closures.values], len(copyable))
        rank = np.full(count, np.inf)
        rank[copyable] = cost[copyable] * [_weight(functions.symbols[each]) for each in copyable.tolist()]

        # An original is needed wherever a function is reached other than through a root.
        is_named = mask_of(references.named[1][references.is_used[references.named[0]]], len(code.values))
        is_needed = references.is_live & (~is_copyable | is_named[functions.value])
        is_needed |= mask_of(references.starts, len(code.values))[functions.value]
        size = sizes[references.is_live].sum()
        for limit in _LIMITS:
            is_root = (rank[self.callee] <= limit) & (code.values.op[self.calls] == Op.CALL)
            self.is_original = reachable(group(count, caller[~is_root], self.callee[~is_root]), where(is_needed))
            self.roots = where(is_root & self.is_original[caller])
            growth = sizes[self.is_original].sum() + cost[self.callee[self.roots]].sum() - size
            if growth <= max(_LEAST_GROWTH, size // 2):
                break


def _weight(symbol: str) -> float:
    name = source_name(symbol)
    if name and name.paths[0].startswith(_SYSTEM):
        return 0
    return 1 if name and is_generic(name) else 1 / _FAVOUR
