"""Example queries, to run as they are or to copy and edit."""

from collections.abc import Mapping
from pathlib import Path

EXAMPLES: Mapping[str, Path] = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.dl"))}
