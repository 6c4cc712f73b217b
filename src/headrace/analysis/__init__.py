"""The analyses, over arrays. Nothing here knows a source language."""

from types import ModuleType
from typing import TYPE_CHECKING

from headrace.lazy import export_lazily

if TYPE_CHECKING:
    from headrace.analysis.public import *  # noqa: F403


def _public() -> ModuleType:
    from headrace.analysis import public

    return public


export_lazily(__name__, _public)
