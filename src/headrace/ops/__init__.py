"""The standard operations, over plain arrays, and the means to declare and check more."""

from types import ModuleType
from typing import TYPE_CHECKING

from headrace.lazy import export_lazily

if TYPE_CHECKING:
    from headrace.ops.public import *  # noqa: F403


def _public() -> ModuleType:
    from headrace.ops import public

    return public


export_lazily(__name__, _public)
