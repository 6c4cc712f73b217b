"""The typed, structured, immutable IR: its nodes, validator, printer, optimiser and JSON form."""

from types import ModuleType
from typing import TYPE_CHECKING

from headrace.lazy import export_lazily

if TYPE_CHECKING:
    from headrace.ir.public import *  # noqa: F403


def _public() -> ModuleType:
    from headrace.ir import public

    return public


export_lazily(__name__, _public)
