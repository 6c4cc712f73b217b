"""Example queries, to run as they are or to copy and edit."""

import re
from collections.abc import Mapping
from pathlib import Path

C_EXAMPLES, _RUST_EXAMPLES = (
    {path.stem: path for path in sorted(Path(__file__).parent.glob(pattern))} for pattern in ("*.dl", "rust/*.dl")
)
EXAMPLES: Mapping[str, Path] = C_EXAMPLES | _RUST_EXAMPLES


def example_text(name: str) -> str:
    """With what it includes, so that a copy runs anywhere."""
    path = EXAMPLES[name]
    return re.sub(
        r'\.include "(.+)"\n',
        lambda found: (path.parent / found[1]).read_text(encoding="utf-8"),
        path.read_text(encoding="utf-8"),
    )
