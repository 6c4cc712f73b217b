"""Which devices this machine has, and why it lacks the others."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from headrace.backends.selection import device
from headrace.errors import DeviceError


@dataclass(frozen=True)
class Availability:
    name: str
    available: bool
    detail: str
    """What it is, or else the cause and the cure."""


def survey() -> Iterator[Availability]:
    yield _try("cpu")
    yield (first := _try("cuda"))
    if first.available:
        further = (_try(f"cuda:{ordinal}") for ordinal in itertools.count(1))
        yield from itertools.takewhile(lambda found: found.available, further)
    yield _try("webgpu")
    yield _try("reference")


def _try(name: str) -> Availability:
    try:
        return Availability(name, True, getattr(device(name), "description", ""))
    except DeviceError as error:
        return Availability(name, False, str(error))
