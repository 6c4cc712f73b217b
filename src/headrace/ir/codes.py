"""The stable codes of kernel errors: V from validation, R from a run."""

from enum import StrEnum

from headrace.errors import Diagnostic
from headrace.ir.types import Location


class Code(StrEnum):
    UNKNOWN_NAME = "V001"
    DUPLICATE_NAME = "V002"
    TYPE_MISMATCH = "V003"
    LITERAL_RANGE = "V004"
    WRITE_TO_INPUT = "V005"
    UNASSIGNED = "V006"
    BAD_INDEX = "V007"
    BAD_CALL = "V008"
    BAD_CONTROL_FLOW = "V009"
    DIVERGENT_BARRIER = "V010"
    BAD_DECLARATION = "V011"
    BAD_ATOMIC = "V012"
    BAD_WORKGROUP = "V013"
    UNSUPPORTED_PYTHON = "V014"
    MISSING_RETURN = "V015"
    UNKNOWN_FUNCTION = "V016"
    CALL_DEPTH = "V017"
    NESTING_DEPTH = "V018"
    STATEMENT_COUNT = "V019"
    EXPRESSION_SIZE = "V020"
    BAD_SHAPE = "V021"
    DATA_RACE = "R001"
    OUT_OF_BOUNDS = "R002"
    FAILED_ASSERTION = "R003"
    WRAPPED_RANGE = "R004"

    def at(self, location: Location, message: str, fix: str, note: str = "") -> Diagnostic:
        return Diagnostic(self.value, message, location.file, location.line, fix, note)
