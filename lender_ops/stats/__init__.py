"""Counts and arrays in, frozen results out. No SQL, clock, files or global random state."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger]
Mask = NDArray[np.bool_]
Codes = NDArray[np.uint8]

Z95 = 1.959964
