"""Array types, and the checks that public functions make on arrays."""

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint32]
Mask = NDArray[np.bool_]

NONE = 0xFFFFFFFF
"""In an array of indices: no index."""
