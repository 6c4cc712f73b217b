"""What the cache holds."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from headrace.backends.eviction import Entry
from headrace.report.document import json_document, plain_stats
from headrace.report.terminal import table


def as_json(folder: Path, entries: Sequence[Entry], most_bytes: int) -> str:
    sizes = _sizes(entries)
    fields = {"folder": str(folder), "bytes": sum(sizes.values()), "limit": most_bytes, "sections": sizes}
    return json_document({**fields, "errors": [], "stats": plain_stats(None)})


def as_text(folder: Path, entries: Sequence[Entry], most_bytes: int) -> str:
    sizes = _sizes(entries)
    rows = [*sizes.items(), ("in all", sum(sizes.values())), ("limit", most_bytes)]
    return table([("folder", folder), *((name, f"{size / (1 << 20):,.1f} MiB") for name, size in rows)])


def _sizes(entries: Sequence[Entry]) -> dict[str, int]:
    sizes: Counter[str] = Counter()
    for entry in entries:
        sizes[entry.path.parent.name.partition("-")[0]] += entry.size
    return dict(sorted(sizes.items()))
