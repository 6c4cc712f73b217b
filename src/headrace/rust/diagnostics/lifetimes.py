"""Lifetime errors: which lifetime must outlive which, and the code that asks for it."""

from collections.abc import Iterator
from dataclasses import replace

from headrace.rust.diagnostics import blame
from headrace.rust.diagnostics.flow import STATIC
from headrace.rust.diagnostics.function import Function, Mark
from headrace.rust.diagnostics.names import Lifetime, Names
from headrace.rust.findings import Finding
from headrace.rust.queries import natural

_LEFT_TO_PARENT, _NOT_GRANTED = ", which is left to the enclosing function", ", but the signature does not say so"


def describe_lifetimes(
    function: Function, names: Names, findings: list[Finding], *, are_errors: bool
) -> Iterator[Finding]:
    """One finding for each origin that is too short, however many origins it fails to outlive."""
    first: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda each: list(map(natural, each.atoms))):
        longer, shorter = (names.lifetime(origin).name for origin in finding.atoms)
        # A closure has an origin for each mention of its parent's `'a`, and the parent has nothing to prove of those.
        if are_errors or longer is None or longer != shorter:
            first.setdefault(finding.atoms[0], finding)
    described = (_describe(function, names, finding, are_errors) for finding in first.values())
    return iter({(each.line, each.column, each.message): each for each in described}.values())


def in_the_closures_words(finding: Finding, undecided: list[Finding]) -> Finding:
    """A function has no name for a lifetime that is in none of its arguments, but the closure that passed it on may."""
    if finding.rule != "lifetime" or _declares(finding):
        return finding
    for entry in undecided:
        is_there = (entry.file, entry.line, entry.column) == (finding.file, finding.line, finding.column)
        if is_there and entry.function.startswith(f"{finding.function}-{{") and _declares(entry):
            return replace(finding, message=entry.message.replace(_LEFT_TO_PARENT, _NOT_GRANTED), labels=entry.labels)
    return finding


def _declares(entry: Finding) -> bool:
    return any(label.role == "declared" for label in entry.labels)


def _describe(function: Function, names: Names, finding: Finding, is_error: bool) -> Finding:
    longer, shorter = map(names.lifetime, finding.atoms)
    constraint = blame.blamed(function, function.flow.chain(*finding.atoms))
    kind, in_closure = blame.kind_of(constraint), finding.function.endswith("}")
    outside = {STATIC, *function.mir.external_origins}
    escapes = finding.atoms[0] not in outside and finding.atoms[1] in outside

    code, notes = None, []
    demand = f"{longer.words} must outlive {shorter.words}"
    if not is_error:
        message = demand + _LEFT_TO_PARENT
    elif not in_closure and _is_named(shorter) and not longer.name and longer.owner not in (None, "self"):
        code, message = "E0621", f"the type of `{longer.owner}` needs the lifetime {shorter.words}"
    elif escapes and longer.owner and (kind == "CallArgument" or (kind == "Assignment" and in_closure)):
        code = "E0521"
        message = f"what `{longer.owner}` borrows escapes the {'closure' if in_closure else 'function'}"
    else:
        message = demand + _NOT_GRANTED
        if _is_named(longer) and _is_named(shorter):
            notes.append(f"the bound `{longer.name}: {shorter.name}` would say so")
    words = f"{blame.cause(constraint)} requires {longer.words} to outlive {shorter.words}"
    primary = Mark("required", function.own(constraint.span, constraint.location), words)
    others = [Mark("declared", each.span, f"this is {each.words}") for each in (longer, shorter)]
    return function.located(replace(finding, code=code, message=message), primary, others, notes=notes)


def _is_named(lifetime: Lifetime) -> bool:
    return lifetime.name not in (None, "'static")
