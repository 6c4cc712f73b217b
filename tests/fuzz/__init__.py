"""Random well-typed, race-free programs whose results are the same on every device."""

from tests.fuzz.cases import Case, differences, run
from tests.fuzz.programs import generate

__all__ = ["Case", "differences", "generate", "run"]
