"""Type aliases."""

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: A dense array or a SciPy sparse matrix.
Matrix: TypeAlias = Any
#: Anything indexed by row: a matrix, a data frame, a list of strings or other objects.
Items: TypeAlias = Any
Seed: TypeAlias = int | np.random.RandomState | None
Folder: TypeAlias = str | os.PathLike[str] | None
