"""A function of one's own, on an array that is larger than memory."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._commands import FilePath
from ._errors import InputError
from ._jobs import run_job
from ._result import Result


def map_overlap(
    func: Callable[..., Any],
    input: Any,
    output: FilePath,
    depth: int | Sequence[int] | Mapping[Any, int],
    **fields: Any,
) -> Result:
    """Calls `func` on blocks that are padded by `depth`, and writes what it returns without the padding.

    The result is that of `func` on the whole padded array, if `func` reaches no further than `depth`. A list of inputs
    gives it a block of each. `boundary` and `fill` say what lies past the edge, by SciPy's names.

    A trial call finds the output's type, the speed and the memory that `func` takes. `dtype`, `rate` and `workspace`
    override those. The other keywords are `raw`, `memory`, `machine`, the output's encoding and the options of `run`.

    >>> difference = lambda block: np.roll(block, -1) - np.roll(block, 1)
    >>> outcore.map_overlap(difference, np.array([1, 4, 9]), "out.npy", depth=1, boundary="nearest").open().tolist()
    [3, 8, 5]
    """
    return _run(func, input, output, {"depth": depth}, fields)


def apply_along(
    func: Callable[..., Any],
    input: Any,
    output: FilePath,
    axes: int | str | Sequence[int | str],
    **fields: Any,
) -> Result:
    """Calls `func` on blocks that are whole along `axes`, in the input's order of axes.

    `func` may change the length of those axes. If the input's chunks lie the other way, they are turned first. Keywords
    are as for `map_overlap`.

    >>> outcore.apply_along(lambda block: block.cumsum(1), np.ones((2, 3)), "sums.npy", axes=[1]).open().tolist()
    [[1.0, 2.0, 3.0], [1.0, 2.0, 3.0]]
    """
    import numpy as np

    from ._inputs import is_dataset, is_instance

    listed: list[Any] = list(axes) if np.ndim(axes) else [axes]  # type: ignore[arg-type]
    if is_dataset(input):
        raise InputError("input: this takes one array, not a dataset")
    if is_instance(input, "xarray", "DataArray"):
        # The function may give these axes another meaning, such as frequency for time.
        dims = {dim for at, dim in enumerate(input.dims) if {dim, at, at - input.ndim} & set(listed)}
        input = input.drop_vars([name for name, coordinate in input.coords.items() if dims & set(coordinate.dims)])
    return _run(func, input, output, {"axes": listed}, fields)


def _run(func: Callable[..., Any], input: Any, output: FilePath, own: dict[str, Any], fields: dict[str, Any]) -> Result:
    if not callable(func):
        raise InputError(f"func: the first argument is a function, not a value of the type `{type(func).__name__}`")
    key = "inputs" if isinstance(input, list | tuple) else "input"
    result = run_job("apply", {"func": func, key: input, "output": output, **own}, fields)
    for note in result.notes:
        if "the run passed its cap" in note:
            warnings.warn(note, RuntimeWarning, stacklevel=3)
    return result
