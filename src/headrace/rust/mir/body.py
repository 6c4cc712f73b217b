"""Reads a dump that was made with `-Zverbose-internals -Zmir-include-spans=off`, whose types show all their origins."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from headrace.rust.mir.effects import Effects, effects_of
from headrace.rust.mir.places import Place

Pointer = Literal["reference", "raw", "box"]

# Each pattern starts with the end of the line before, which is searched for much faster than `^`.
_UNIVERSAL = re.compile(r"\n\| ('\?\d+) +\| (?:Global|External|Local) +\| \[(.*)\]")
_VALUE = re.compile(r"\n\| ('\?\d+) +\| U\d+ +\| \{(.*)")
_LIVE = re.compile(r"\n\| ('\?\d+) live at \{(.*)")
_CONSTRAINT = re.compile(r"\n\| ('\?\d+): ('\?\d+) due to (\w+).* at (?:Single\((bb\d+\[\d+\])\)|All\()")
_LOAN = re.compile(r"\n\| (bw\d+): issued at (bb\d+\[\d+\]) in ('\?\d+)")
_ITEM = re.compile(r"\n[^|/\n].*")
_LET = re.compile(r"\n +let (?:mut )?(_\d+): (.*);")
_NAMED = re.compile(r"\n +debug \S+ => (_\d+);")
_ARGUMENT = re.compile(r"(?:\(|, )(_\d+): ")
_BLOCK = re.compile(r"\n    bb(\d+)( \(cleanup\))?: \{\n        ")
_TEMPLATE = re.compile(r'(?<![^ _])asm!\(".*"(?=, (?:\w*(?:in|out|options)\(|const |sym_|label ))', re.DOTALL)
"""The text of inline assembly, which is printed with its quotes and line ends unescaped."""
_TARGETS = re.compile(r"bb\d+|\[\w+: .*\]")
_TARGET = re.compile(r"bb(\d+)")
_RUN = re.compile(r"bb(\d+)\[(\d+)(?:\.\.=(\d+))?\]")
_POINTER = re.compile(r"&(?:'\S+ )?(?:mut )?|\*(?:const|mut) |[^<]*<")
ORIGIN = re.compile(r"'\?\d+")


class Constraint(NamedTuple):
    longer: str
    shorter: str
    category: str
    location: str
    """Empty if it holds everywhere."""


class Issue(NamedTuple):
    loan: str
    location: str
    origin: str


@dataclass
class Body:
    """Statements are numbered through all blocks, in the order of the dump."""

    known_outlives: dict[str, list[str]]
    """For each universal origin, those that the signature lets it outlive."""
    constraints: list[Constraint]
    issues: list[Issue]
    values: dict[str, str]
    """The statements in each origin's value, as text for `runs`."""
    live: dict[str, str]
    """Likewise, those where it is live."""
    types: dict[str, str]
    """Of the locals, in the order of their numbers."""
    arguments: list[str]
    named: set[str]
    """The locals that are variables in the source."""

    code: list[str]
    effects: list[Effects]
    locations: list[str]
    """Such as `bb3[2]`."""
    block_starts: list[int]
    targets: dict[int, list[int]]
    """The statements that follow each terminator."""
    cleanup: set[int]
    """The first statements of the blocks that run only while a panic unwinds."""

    def successors(self, statement: int) -> list[int]:
        return self.targets.get(statement, [statement + 1])

    def number(self, location: str) -> int:
        return self.runs(location)[0].start

    def runs(self, listed: str) -> list[range]:
        """The statements of a list such as `bb0[2..=5], bb1[0]`."""
        runs = []
        for block, first, last in _RUN.findall(listed):
            start = self.block_starts[int(block)]
            runs.append(range(start + int(first), start + int(last or first) + 1))
        return runs

    def pointers(self, place: Place) -> list[Pointer | None]:
        """For each projection, the kind of pointer that it dereferences."""
        # Only the start of a type is ever looked at, so what follows an inner type can stay.
        type_name = self.types[place.local]
        pointers: list[Pointer | None] = []
        for projection in place.projections:
            pointer: Pointer | None = None
            if projection.kind == "deref":
                pointer = "reference" if type_name.startswith("&") else "raw" if type_name.startswith("*") else "box"
                type_name = _POINTER.sub("", type_name, count=1)
            elif projection.type:
                type_name = projection.type
            elif projection.kind == "index" and ":" not in projection.key and ".." not in projection.key:
                type_name = type_name.removeprefix("[")
            pointers.append(pointer)
        return pointers


def parse_body(text: str) -> Body:
    """Raises `ValueError`, with the text that is at fault."""
    # Nearly all of a large dump is the values of origins, so only the pattern that needs them is run over them.
    values, constraints = (text.find(f"\n| {title}\n") for title in ("Inferred Region Values", "Inference Constraints"))
    item, end = _ITEM.search(text, constraints), text.find("\n    }\n}", constraints)
    if item is None or min(values, constraints, end) < 0:
        raise ValueError("it lacks its origins or the end of its body")
    regions = text[constraints : item.start()]
    declarations, *blocks = _BLOCK.split(text[item.start() : end + 1])
    arguments, types = _locals(item[0], declarations)
    body = Body(
        known_outlives={origin: ORIGIN.findall(outlived) for origin, outlived in _UNIVERSAL.findall(text, 0, values)},
        constraints=list(map(Constraint._make, _CONSTRAINT.findall(regions))),
        issues=list(map(Issue._make, _LOAN.findall(regions))),
        values=dict(_VALUE.findall(text, values, constraints)),
        live=dict(_LIVE.findall(regions)),
        types=types,
        arguments=arguments,
        named=set(_NAMED.findall(declarations)),
        code=[],
        effects=[],
        locations=[],
        block_starts=[],
        targets={},
        cleanup=set(),
    )
    if not body.known_outlives or not blocks:
        raise ValueError("it lists no origins or no blocks")
    for number, is_cleanup, lines in zip(blocks[::3], blocks[1::3], blocks[2::3], strict=True):
        _add_block(body, int(number), bool(is_cleanup), lines)
    body.targets = {at: [body.block_starts[block] for block in each] for at, each in body.targets.items()}
    return body


def _locals(signature: str, declarations: str) -> tuple[list[str], dict[str, str]]:
    types = {local: each.partition(" as UserTypeProjection")[0] for local, each in _LET.findall(declarations)}
    pieces = _ARGUMENT.split(signature) if signature.startswith("\nfn ") else []
    arguments = pieces[1::2]
    types.update(zip(arguments, pieces[2::2], strict=True))
    if arguments:
        types[arguments[-1]] = _before_closing(types[arguments[-1]])
    return arguments, {f"_{number}": types[f"_{number}"] for number in range(len(types))}


def _before_closing(text: str) -> str:
    """The text up to the first parenthesis that it does not open."""
    depth = 0
    for parenthesis in re.finditer(r"[()]", text):
        depth += 1 if parenthesis[0] == "(" else -1
        if depth < 0:
            return text[: parenthesis.start()]
    raise ValueError(text)


def _add_block(body: Body, number: int, is_cleanup: bool, lines: str) -> None:
    """Its targets are left as the numbers of blocks, since those that follow have no start yet."""
    if 'asm!("' in lines:
        lines = _TEMPLATE.sub('asm!(""', lines)
    lines, _, rest = lines.rpartition(";")
    if number != len(body.block_starts) or rest.strip() not in ("", "}"):
        raise ValueError(f"bb{number} is out of order, or has comments")
    if is_cleanup:
        body.cleanup.add(len(body.code))
    body.block_starts.append(len(body.code))
    *statements, terminator = lines.split(";\n        ")
    body.code += [*statements, terminator]
    body.effects += [effects_of(code, is_terminator=False) for code in statements]
    body.effects.append(effects_of(terminator, is_terminator=True))
    body.locations += [f"bb{number}[{index}]" for index in range(len(statements) + 1)]
    targets = _TARGETS.fullmatch(terminator.rpartition(" -> ")[2])
    body.targets[len(body.code) - 1] = list(map(int, _TARGET.findall(targets[0]))) if targets else []
