"""Reads LLVM bitcode into flat arrays, straight from the bitstream."""

import re

import numpy as np

from headrace.errors import InputError, LimitError
from headrace.llvm.bitcode.bitstream import MAGIC, MOST_BYTES, as_words, decode, unwrap
from headrace.llvm.bitcode.conversion import ConversionError, convert
from headrace.llvm.bitcode.records import Records, Tag, UnreadableError
from headrace.llvm.bitcode.symbols import read_symbols
from headrace.llvm.bitcode.unit import Unit, build_unit

__all__ = ["Unit", "read_unit"]

_OLDEST, _NEWEST_KNOWN = 19, 22
"""The versions of LLVM whose records we read as they are."""


def read_unit(name: str, content: bytes) -> Unit:
    """`content` is bitcode or textual IR, and `name` is what messages call it. Threads may call this at once."""
    try:
        content = unwrap(content)
        is_text = not content.startswith(MAGIC)
        if is_text and (b"\0" in content or not content.strip()):
            raise UnreadableError("it is neither LLVM bitcode nor textual IR" if content.strip() else "it is empty")
        unit = None if is_text else _read(name, content, is_converted=False)
        unit = unit or _read(name, unwrap(convert(content, is_text=is_text)), is_converted=True)
    except (UnreadableError, ConversionError) as error:
        cure = "Make it again with `clang -g -c -emit-llvm`, or give the C source instead."
        raise InputError(f"{name} cannot be read: {str(error).rstrip('.')}. {cure}") from None
    assert unit
    return unit


def _read(name: str, content: bytes, *, is_converted: bool) -> Unit | None:
    """`None` if LLVM must bring it up to date first."""
    if len(content) > MOST_BYTES:
        raise LimitError(f"{name} is past the limit of {MOST_BYTES >> 20} MiB of bitcode. Give its units one by one.")
    words = as_words(content)
    records = decode(words, len(content))
    modules = np.count_nonzero(records.tags == Tag.MODULE_END.value)
    if modules != 1:
        raise UnreadableError(f"it holds {modules} modules, not one" if modules else "it is cut short")
    if not is_converted and not _is_current(name, records):
        return None
    symbols = read_symbols(records, content)
    # LLVM 19 and 20 can still be told to write debug records as calls.
    if not is_converted and any(symbol.name.startswith("llvm.dbg.") for symbol in symbols):
        return None
    return build_unit(name, content, words, records, symbols)


def _is_current(name: str, records: Records) -> bool:
    """A vendor's compiler may not say which LLVM it is built on, and then counts as old."""
    producer = re.match(r"LLVM(\d{1,4})\.", "".join(records.texts(Tag.PRODUCER)))
    version = int(producer[1]) if producer else 0
    if version > _NEWEST_KNOWN:
        from llvmlite.binding import llvm_version_info

        if version > (newest := max(llvm_version_info[0], _NEWEST_KNOWN)):
            raise InputError(
                f"{name} is too new: it is bitcode of LLVM {version}, and Headrace reads up to LLVM {newest}. "
                f"Run `pip install --upgrade headrace llvmlite`, or compile with clang {newest} or older, "
                "such as the one that `pip install 'headrace[c]'` brings."
            )
    return version >= _OLDEST
