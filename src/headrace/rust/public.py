"""The public names of `headrace.rust`. `as` tells type checkers that each is exported."""

from headrace.rust.driver import check as check
from headrace.rust.findings import Finding as Finding
from headrace.rust.outcome import Report as Report
from headrace.rust.queries import Body as Body
