"""Arrays that are larger than memory, inside a memory cap, by the best scheme that a solver can prove.

Keywords are the fields of a problem file, which `outcore schema KIND` lists.

>>> import numpy as np, outcore
>>> outcore.rechunk(np.arange(6).reshape(2, 3), "turned.npy", axes=[1, 0]).open().tolist()
[[0, 3], [1, 4], [2, 5]]
"""

from ._commands import frontier, run, solve, verify
from ._errors import Error, InfeasibleError, InputError, StoppedError
from ._functions import apply_along, map_overlap
from ._jobs import matmul, rechunk, reduce, stencil
from ._outcore import __version__
from ._result import Result

__all__ = [
    "Error",
    "InfeasibleError",
    "InputError",
    "Result",
    "StoppedError",
    "__version__",
    "apply_along",
    "frontier",
    "map_overlap",
    "matmul",
    "rechunk",
    "reduce",
    "run",
    "solve",
    "stencil",
    "verify",
]
