"""Programs as JSON: a flat table of nodes, each after those that it refers to, so that no parser has to nest."""

import json
import math
import re
import struct
from dataclasses import dataclass
from enum import Enum
from typing import Any, NoReturn, get_args, get_type_hints

from headrace.errors import InputError, LimitError
from headrace.ir import nodes, walk
from headrace.ir.fields import describe
from headrace.ir.nodes import NOWHERE, Node, Program
from headrace.ir.types import Buffer
from headrace.ir.validation.program import require_program

FORMAT = "headrace-ir"
VERSION = 1
MAX_BYTES = 256 << 20
MAX_NODES = 8_000_000
"""Counting a shared node once for each use."""
MAX_DEPTH = 512
"""The validator's limits keep a program under 400."""


def _is_node(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Node) and hint not in (Node, nodes.FixedArray)


def _holds_nodes(hint: Any) -> bool:
    return _is_node(hint) or any(map(_holds_nodes, get_args(hint)))


_KINDS = [kind for kind in vars(nodes).values() if kind is Program or _is_node(kind)]
# A tag is its class's name in snake case, and its keys are the fields. Both are public, so neither can change.
_TAGS: dict[str, Any] = {re.sub("(?<=.)(?=[A-Z])", "_", kind.__name__).lower(): kind for kind in _KINDS}
_TAG_OF = {kind: tag for tag, kind in _TAGS.items()}
_KEYS = {
    tag: {key: _holds_nodes(hint) for key, hint in get_type_hints(kind).items() if key != "location"}
    for tag, kind in _TAGS.items()
}
"""For each tag and key, whether the value refers to other nodes."""
_OPTIONAL = {"id": "axis", "function": "local_arrays", "program": "workgroup_shape"}
_OPTIONAL |= dict.fromkeys(("workgroup_array", "local_array"), "shape")
"""For some tags, a key that is left out where it has its default."""
_EXACT_IN_DOUBLE = 1 << 53
_SPELLED = {"nan": math.nan, "inf": math.inf, "-inf": -math.inf, "-0.0": -0.0}
_REWRITE = "Write it again with `ir.to_json`."


@dataclass(slots=True)
class _Size:
    """The size of the tree that one node of the table stands for."""

    count: int = 1
    depth: int = 1

    def include(self, child: "_Size") -> None:
        self.count += child.count
        self.depth = max(self.depth, child.depth + 1)
        if self.depth > MAX_DEPTH:
            raise LimitError(f"Nodes nest more than {MAX_DEPTH} deep. Move inner parts to locals and functions.")
        if self.count > MAX_NODES:
            raise LimitError(f"The program has more than {MAX_NODES:,} nodes. Use a loop for what repeats.")


def to_json(program: Program) -> str:
    """The program, with its locations, as strict JSON that every later release reads."""
    require_program(program)
    writer = _Writer()
    walk.run(writer.add(program))
    header = f'"format": "{FORMAT}", "version": {VERSION}, "files": {json.dumps(list(writer.files))}'
    text = "{" + header + ', "nodes": [\n' + ",\n".join(writer.lines) + "\n]}\n"
    _check_length(text)
    return text


class _Writer:
    def __init__(self) -> None:
        self.files: dict[str, int] = {}
        self.lines: dict[str, int] = {}
        """Equal nodes share a line, so the text does not depend on which objects are shared."""
        self._written: dict[int, tuple[int, _Size]] = {}

    def add(self, node: Node | Program) -> walk.Steps[None]:
        tag, total = _TAG_OF[type(node)], _Size()
        record: dict[str, object] = {"tag": tag}
        for key, refers in _KEYS[tag].items():
            value = getattr(node, key)
            if key == _OPTIONAL.get(tag) and value in (None, ()):
                continue
            if not refers:
                record[key] = _spell_number(value) if key == "value" else _spell(value)
                continue
            positions = []
            for child in value if isinstance(value, tuple) else (value,):
                if id(child) not in self._written:
                    yield self.add(child)
                position, size = self._written[id(child)]
                positions.append(position)
                total.include(size)
            record[key] = positions if isinstance(value, tuple) else positions[0]
        if isinstance(node, Node) and node.location != NOWHERE:
            record["at"] = [self.files.setdefault(node.location.file, len(self.files)), node.location.line]
        line = json.dumps(record, separators=(",", ":"))
        self._written[id(node)] = self.lines.setdefault(line, len(self.lines)), total


def _spell(value: object) -> object:
    if isinstance(value, Buffer):
        return {"element": value.element.value, "access": value.access.value}
    return value.value if isinstance(value, Enum) else value


def _spell_number(value: float) -> float | str:
    """A string wherever a JSON number is not allowed, or would not survive a parser that reads doubles."""
    if isinstance(value, int):
        if abs(value) >> 128:
            raise InputError("A constant fits no type. `ir.validate` tells where it is.")
        return value if abs(value) < _EXACT_IN_DOUBLE else str(value)
    if math.isnan(value) and (bits := struct.pack(">d", value)) != struct.pack(">d", math.nan):
        return f"nan:{bits.hex()}"
    return repr(value) if repr(value) in _SPELLED else value


def _read_number(text: str) -> float:
    if re.fullmatch(r"-?[0-9]{1,39}", text):
        return int(text)
    if re.fullmatch(r"nan:[7f]ff[0-9a-f]{13}", text):
        return float(struct.unpack(">d", bytes.fromhex(text[4:]))[0])
    if text not in _SPELLED:
        raise InputError(f"{describe(text)} is no constant. Give decimal digits, or one of {', '.join(_SPELLED)}.")
    return _SPELLED[text]


def from_json(text: str | bytes) -> Program:
    """The inverse of `to_json`. Raises `InputError` or `LimitError` for a bad file, but does not validate."""
    document = _parse(text)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'The JSON is no program, as it lacks `"format": "{FORMAT}"`. Give what `ir.to_json` wrote.')
    if type(version := document.get("version")) is not int or version != VERSION:
        raise InputError(
            f"The program's `version` is {describe(version)}, and this release reads {VERSION}. "
            f"Upgrade Headrace, or write version {VERSION}."
        )
    _check_keys(document, {"format", "version", "files", "nodes"})
    files, records = document["files"], document["nodes"]
    if not isinstance(files, list) or not isinstance(records, list):
        raise InputError(f"The program's `files` and `nodes` must be lists. {_REWRITE}")
    table: list[tuple[Node | Program, _Size]] = []
    for position, record in enumerate(records):
        try:
            table.append(_read_node(record, table, files))
        except (InputError, LimitError) as error:
            raise type(error)(f"In `nodes[{position}]`: {error}") from None
    if not table or not isinstance(program := table[-1][0], Program):
        raise InputError(f"The last of `nodes` is not tagged `program`. {_REWRITE}")
    return program


def _parse(text: str | bytes) -> object:
    if not isinstance(text, str | bytes | bytearray):
        raise InputError(f"`from_json` takes str or bytes, and this is {describe(text)}. Give the file's contents.")
    _check_length(text)
    try:
        return json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text, parse_constant=_refuse_bare)
    except RecursionError:
        raise LimitError(f"The JSON nests too deep: a program's nests 4 deep. {_REWRITE}") from None
    except ValueError as error:
        # What follows a semicolon is advice about Python's own settings.
        raise InputError(f"The program is not JSON: {str(error).partition(';')[0]}. {_REWRITE}") from None


def _refuse_bare(word: str) -> NoReturn:
    raise InputError(f'The program has a bare {word}, which is not JSON. Write "nan", "inf" or "-inf".')


def _check_length(text: str | bytes) -> None:
    if len(text) > MAX_BYTES:
        raise LimitError(f"The JSON is {len(text):,} long, and the limit is {MAX_BYTES:,} bytes. Split the program.")


def _check_keys(record: dict[str, object], wanted: set[str]) -> None:
    if missing := wanted - record.keys():
        raise InputError(f"The key `{min(missing)}` is missing. Add it.")
    if unknown := record.keys() - wanted:
        raise InputError(f"The key {describe(min(unknown))} is unknown. Remove it.")


def _read_node(
    record: Any, table: list[tuple[Node | Program, _Size]], files: list[Any]
) -> tuple[Node | Program, _Size]:
    tag = record.get("tag") if isinstance(record, dict) else None
    if not isinstance(tag, str) or tag not in _TAGS:
        raise InputError(f"The `tag` is {describe(tag)}. Give an object tagged with one of {', '.join(_TAGS)}.")
    total, values = _Size(), []
    location = {"location": _read_location(record.pop("at"), files)} if "at" in record and tag != "program" else {}
    keys = {key: refers for key, refers in _KEYS[tag].items() if key in record or key != _OPTIONAL.get(tag)}
    _check_keys(record, {"tag", *keys})

    def follow(key: str, position: object) -> Node | Program:
        if type(position) is not int or not 0 <= position < len(table):
            raise InputError(
                f"`{key}` has a reference that is {describe(position)}. Give the position of an earlier node."
            )
        node, size = table[position]
        total.include(size)
        return node

    for key, refers in keys.items():
        value = record[key]
        if refers:
            value = [follow(key, each) for each in value] if isinstance(value, list) else follow(key, value)
        elif key == "value" and isinstance(value, str):
            value = _read_number(value)
        elif key == "type" and isinstance(value, dict):
            _check_keys(value, {"element", "access"})
            value = Buffer(value["element"], value["access"])
        values.append(value)
    return _TAGS[tag](*values, **location), total


def _read_location(at: object, files: list[Any]) -> tuple[object, object]:
    match at:
        case [int(file), line] if 0 <= file < len(files):
            return files[file], line
    raise InputError("`at` is malformed. Give a position in `files` and a line, as in [0, 12].")
