"""Standard ops beside the same work in NumPy, or in CuPy, which spells it alike."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.inputs.synthetic import random_words
from benchmarks.workspace import BenchmarkError
from headrace import ops

ELEMENTS = 8 << 20


@dataclass(frozen=True)
class Contest:
    name: str
    ours: Callable[[Any], Any]
    theirs: Callable[[Any, Any], Any]
    """From the peer's module and the inputs."""
    has_target: bool = True


def inputs(count: int) -> SimpleNamespace:
    first, second = random_words(count, 1), random_words(count, 2)
    reals = np.random.default_rng(3).random(count, np.float32)
    arrays = {
        "first": first,
        "second": second,
        "reals": reals,
        "mask": first % 2 == 0,
        "indices": second % np.uint32(count),
    }
    arrays |= {
        "nothing": np.full(count, False),
        "small": first % 256,
        "starts": np.r_[0:count:100, count].astype(np.uint32),
    }
    return SimpleNamespace(**arrays)


def _sort_and_take(peer: Any, given: Any) -> tuple[Any, Any]:
    order = peer.argsort(given.first, kind="stable")
    return given.first.take(order), given.second.take(order)


CONTESTS = (
    Contest("add, u32", lambda x: ops.add(x.first, x.second), lambda peer, x: x.first + x.second),
    Contest("and, u32", lambda x: ops.bitwise_and(x.first, x.second), lambda peer, x: x.first & x.second),
    Contest("multiply, f32", lambda x: ops.multiply(x.reals, x.reals), lambda peer, x: x.reals * x.reals),
    Contest("less, u32", lambda x: ops.less(x.first, x.second), lambda peer, x: x.first < x.second),
    Contest(
        "select, u32",
        lambda x: ops.select(x.mask, x.first, x.second),
        lambda peer, x: peer.where(x.mask, x.first, x.second),
    ),
    Contest("sum, u32", lambda x: ops.sum(x.first), lambda peer, x: x.first.sum(dtype=np.uint32)),
    Contest("max, u32", lambda x: ops.max(x.first), lambda peer, x: x.first.max()),
    Contest("min, f32", lambda x: ops.min(x.reals), lambda peer, x: x.reals.min()),
    Contest("argmax, u32", lambda x: ops.argmax(x.first), lambda peer, x: x.first.argmax()),
    Contest("count", lambda x: ops.count(x.mask), lambda peer, x: peer.count_nonzero(x.mask)),
    Contest("any, of all false", lambda x: ops.any(x.nothing), lambda peer, x: x.nothing.any()),
    Contest(
        "histogram, 256 bins",
        lambda x: ops.histogram(x.small, 256),
        lambda peer, x: peer.bincount(x.small, minlength=256),
    ),
    Contest(
        "segmented sum, runs of 100",
        lambda x: ops.segmented_reduce(x.first, x.starts),
        lambda peer, x: peer.add.reduceat(x.first, x.starts[:-1], dtype=np.uint32),
    ),
    Contest("prefix sum, u32", lambda x: ops.prefix_sum(x.first), lambda peer, x: x.first.cumsum(dtype=np.uint32)),
    Contest("compact, u32", lambda x: ops.compact(x.first, x.mask), lambda peer, x: x.first.compress(x.mask)),
    Contest("key-value sort, u32", lambda x: ops.sort_by_key(x.first, x.second), _sort_and_take),
    Contest("key sort, u32", lambda x: ops.sort(x.first), lambda peer, x: peer.sort(x.first), has_target=False),
    Contest(
        "gather, u32",
        lambda x: ops.gather(x.first, x.indices),
        lambda peer, x: x.first.take(x.indices),
        has_target=False,
    ),
)


def check_agreement(contest: Contest, ours: Any, theirs: Any, fetch: Callable[[Any], Any] = np.asarray) -> None:
    pairs = zip(ours, theirs, strict=True) if isinstance(ours, tuple) else [(ours, theirs)]
    if not all(np.array_equal(fetch(one), fetch(other)) for one, other in pairs):
        raise BenchmarkError(f"{contest.name} disagrees with its peer")
