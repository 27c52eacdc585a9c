"""One call for each kind that runs on arrays."""

from collections.abc import Mapping
from typing import Any

from ._commands import FilePath, run
from ._errors import InputError
from ._result import Result

_OPTIONS = ("force", "scratch", "dry_run", "progress", "job", "executor")


def rechunk(input: Any, output: FilePath, **fields: Any) -> Result:
    """Copies an array or a dataset into other `chunks`, another order of `axes`, or another encoding.

    Keywords are the fields of a `rechunk` problem, such as `memory`, and the options of `run`.

    >>> outcore.rechunk(np.ones((100, 6)), "columns.zarr", chunks=[-1, 2], memory="64MiB").open().chunks
    (100, 2)
    """
    return run_job("rechunk", {"input": input, "output": output}, fields)


def stencil(input: Any, output: FilePath, **fields: Any) -> Result:
    """Applies a `kernel`: a filter, weights or a formula. A mapping of names to arrays as `input` is its `fields`.

    Keywords are the fields of a `stencil` problem, such as `steps` and `boundary`, and the options of `run`.

    >>> outcore.stencil(np.array([1, 9, 2, 3]), "clean.npy", kernel={"median": {"size": 3}}).open().tolist()
    [1, 2, 3, 3]
    """
    from ._inputs import is_dataset

    names_files = isinstance(input, Mapping) and ("files" in input or {"shape", "dtype"} <= set(input))
    key = "fields" if isinstance(input, Mapping) and not names_files and not is_dataset(input) else "input"
    return run_job("stencil", {key: input, "output": output}, fields)


def reduce(input: Any, output: FilePath, **fields: Any) -> Result:
    """Takes a `statistic` over each `window`, over `groups`, or over whole axes.

    Keywords are the fields of a `reduce` problem, such as `skipna`, and the options of `run`.

    >>> outcore.reduce(np.arange(6), "sums.npy", window=[3], statistic="sum").open().tolist()
    [3, 12]
    """
    return run_job("reduce", {"input": input, "output": output}, fields)


def matmul(left: Any, right: Any, output: FilePath, **fields: Any) -> Result:
    """Multiplies two matrices.

    Keywords are the fields of a `matmul` problem, such as `memory`, and the options of `run`.

    >>> outcore.matmul(np.ones((1, 3)), np.ones((3, 2)), "product.npy").open().tolist()
    [[3.0, 3.0]]
    """
    return run_job("matmul", {"left": left, "right": right, "output": output}, fields)


def run_job(kind: str, arguments: dict[str, Any], keywords: dict[str, Any]) -> Result:
    """A keyword that is `None` has its default."""
    problem = {"kind": kind, **arguments}
    for key in problem.keys() & keywords.keys():
        raise InputError(f"{key}: the call itself gives this, so it cannot be a keyword too")
    options = {key: value for key, value in keywords.items() if key in _OPTIONS}
    fields = {key: value for key, value in keywords.items() if key not in _OPTIONS and value is not None}
    return run({**problem, **fields}, **options)
