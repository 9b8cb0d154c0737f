"""Short names for the array types in annotations."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]  # poses, states and whatever is summed
Floats32 = NDArray[np.float32]  # points
Ints = NDArray[np.int64]
Ints32 = NDArray[np.int32]
Bools = NDArray[np.bool_]
