"""The list of devices."""

from collections.abc import Sequence
from dataclasses import asdict

from headrace.backends.survey import Availability
from headrace.report.document import json_document, plain_stats
from headrace.report.terminal import table


def as_json(found: Sequence[Availability]) -> str:
    return json_document({"devices": list(map(asdict, found)), "errors": [], "stats": plain_stats(None)})


def as_text(found: Sequence[Availability]) -> str:
    return table([(each.name, "available" if each.available else "unavailable", each.detail) for each in found])
