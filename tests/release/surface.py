"""Lists what users may rely on, a line each. `python -m tests.release.surface` prints the list."""

import argparse
import dataclasses
import dis
import enum
import importlib
import inspect
import re
import sys
from functools import cached_property

from headrace import cli
from headrace.checks.facts import SCHEMA

PACKAGES = ("headrace", *(f"headrace.{name}" for name in ("analysis", "c", "graphs", "ir", "ops", "relations", "rust")))
# Only these classes, and those of the IR, are for users to construct. Functions make the others.
CONSTRUCTED = ("Accesses", "Array", "BorrowFacts", "Conflict", "GraphBatch", "Kernel", "Soundness", "Step")
# These are only for calling.
OPAQUE = ("Func", "ScalarOp")


def surface():
    parsers = [cli.main_parser(), *map(cli.command_parser, cli.COMMANDS)]
    return [*python_lines(), *(line for parser in parsers for line in command_lines(parser)), *fact_lines()]


def python_lines():
    exported = {
        f"{package}.{name}": getattr(importlib.import_module(package), name)
        for package in PACKAGES
        for name in importlib.import_module(package).__all__
    }
    waiting, seen = sorted(exported.items()), {id(value) for value in exported.values()}
    # A class that a public function returns is public in effect, although it has no public name.
    for name, value in waiting:
        yield from _describe(name, value)
        for result in _classes_returned(value):
            if id(result) not in seen and result.__name__ not in OPAQUE:
                seen.add(id(result))
                waiting.append((f"<{result.__name__}>", result))


def command_lines(parser):
    for action in parser._actions:
        if not isinstance(action, argparse._HelpAction):
            values = "" if action.nargs == 0 else "|".join(action.choices or ["VALUE"])
            count = f"({action.nargs})" if action.nargs not in (None, 0, argparse.PARSER) else ""
            repeats = "repeatable" if isinstance(action, argparse._AppendAction) else ""
            required = "required" if action.option_strings and action.required else ""
            words = *parser.prog.split(), *action.option_strings, values, count, repeats, required
            yield " ".join(filter(None, words))


def fact_lines():
    for name, declaration in SCHEMA.items():
        columns = zip(declaration.columns, declaration.types, strict=True)
        yield f"fact {name}({', '.join(f'{column}: {kind.name.lower()}' for column, kind in columns)})"


def _describe(name, value):
    if not inspect.isclass(value):
        yield name + (_signature(value) if callable(value) else "")
    elif issubclass(value, enum.Enum):
        yield from (f"{name}.{member.name} = {member.value!r}" for member in value)
    else:
        bases = [base.__name__ for base in value.__bases__ if issubclass(base, BaseException)]
        is_constructed = name.startswith("headrace.ir.") or value.__name__ in CONSTRUCTED
        yield name + (_signature(value) if is_constructed else "") + "".join(f" < {base}" for base in bases)
        for key, member in _members(value).items():
            yield f"{name}.{key}" + (_signature(member) if inspect.isroutine(member) and callable(member) else "")


def _members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("headrace")]
    constructors = [vars(base)["__init__"] for base in ours if inspect.isfunction(vars(base).get("__init__"))]
    steps = [step for constructor in constructors for step in dis.get_instructions(constructor)]
    assigned = {step.argval for step in steps if step.opname == "STORE_ATTR"}
    declared = {key for base in ours for key in (*vars(base), *inspect.get_annotations(base))}
    protocols = ("__call__", "__contains__", "__getitem__", "__iter__", "__len__")
    keys = [key for key in sorted(assigned | declared) if not key.startswith("_") or key in protocols]
    return {key: getattr(cls, key, None) for key in keys}


def _signature(function):
    """Without annotations, whose spelling may change, and with only the defaults that read the same everywhere."""
    signature = inspect.signature(function)
    parameters = [
        each.replace(annotation=each.empty, default=_default(each))
        for each in signature.parameters.values()
        if each.name != "self"
    ]
    return str(signature.replace(parameters=parameters, return_annotation=signature.empty))


def _default(parameter):
    is_plain = (
        parameter.default is parameter.empty
        or parameter.default in (None, ())
        or isinstance(parameter.default, int | str)
    )
    return parameter.default if is_plain else ...


def _classes_returned(value):
    if inspect.isclass(value):
        members = list(_members(value).values())
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        written = [(value, field.type) for field in fields if not field.name.startswith("_")]
    else:
        members, written = [value], []
    for member in members:
        function = member.func if isinstance(member, cached_property) else getattr(member, "fget", member)
        if inspect.isroutine(function) and hasattr(function, "__annotations__"):
            written.append((function, function.__annotations__.get("return")))
    for owner, annotation in written:
        names = vars(sys.modules[owner.__module__])
        for word in re.findall(r"\w+", str(annotation)):
            if inspect.isclass(names.get(word)) and names[word].__module__.startswith("headrace"):
                yield names[word]


if __name__ == "__main__":
    print(*surface(), sep="\n")
