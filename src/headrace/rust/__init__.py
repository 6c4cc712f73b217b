"""The borrow check of Rust crates, from rustc's facts."""

from headrace.rust.driver import check
from headrace.rust.findings import Finding
from headrace.rust.outcome import Report
from headrace.rust.queries import Body

__all__ = ["Body", "Finding", "Report", "check"]
