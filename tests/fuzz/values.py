"""Random scalars, mostly at the edges of their type.

A float that can reach an integer or a branch is *exact*: a multiple of 1/4 within `EXACT_LIMIT`. Sums and products of
a few such need no rounding, so they are the same however a device rounds, fuses or reorders.
"""

import math

import numpy as np

from headrace.ir import Scalar, semantics

EXACT_LIMIT = 64.0

_INTEGER_EDGES = (0, 1, 2, 31, 32, 33, 63, 64, 255, 256, 2**24 + 1, 2**31 - 1, 2**31, 2**32, 2**63, 2**63 + 2**39 + 1)
_FLOAT_EDGES = (0.0, 1e-45, 1e-39, 0.1, 0.5, 1.0, 2.0**24, 2.0**31, 2.0**32, 2.0**63, 2.0**64, 3.4028234e38)


def value(random, kind):
    if kind is Scalar.BOOL:
        return random.random() < 0.5
    if kind.is_float:
        return random.randint(-40, 40) / 4
    edge = random.choice(_INTEGER_EDGES)
    choices = (edge, edge, -edge, edge - 1, random.randrange(8), -random.randrange(8), random.getrandbits(64))
    return semantics.wrapper(kind)(random.choice(choices))


def any_float(random):
    edge = np.float32(random.choice(_FLOAT_EDGES))
    choices = (edge, edge, np.nextafter(edge, np.float32(0)), np.float32(random.uniform(0, 300)), math.inf, math.nan)
    return float(random.choice(choices)) * random.choice((1, -1))


def ordinary_float(random):
    """Positive, and far from overflow and underflow."""
    return float(np.float32(2 ** random.uniform(-20, 20)))
