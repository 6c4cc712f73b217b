"""The Datalog programs that are timed. They only print sizes, so that no timed run writes tuples."""

from pathlib import Path

from benchmarks.workspace import REPOSITORY
from headrace.ops.arrays import Integers

Relations = dict[str, Integers]
"""The inputs of a program, with one row per tuple."""


def rule_file(name: str) -> Path:
    return REPOSITORY / "benchmarks" / "datalog" / "rules" / f"{name}.dl"


def with_outputs(rules: Path) -> str:
    """The rules, giving the tuples in place of their sizes."""
    return rules.read_text().replace(".printsize", ".output")
