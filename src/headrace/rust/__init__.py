"""The borrow check of Rust crates, from rustc's facts."""

from types import ModuleType
from typing import TYPE_CHECKING

from headrace.lazy import export_lazily

if TYPE_CHECKING:
    from headrace.rust.public import *  # noqa: F403


def _public() -> ModuleType:
    from headrace.rust import public

    return public


export_lazily(__name__, _public)
