"""Python's values as the fields of a problem."""

import math
import os
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from ._errors import InputError
from ._inputs import is_instance

_ONE_ARRAY = ("input", "left", "right")


def replace_arrays(problem: Mapping[str, Any], replace: Callable[[str, Any], Any]) -> dict[str, Any]:
    """A copy in which `replace` has seen each value that may be an array, with its dotted key."""
    fields = dict(problem)
    for key, value in problem.items():
        if key in _ONE_ARRAY:
            fields[key] = replace(key, value)
        elif key == "inputs" and isinstance(value, list | tuple):
            fields[key] = [replace(f"{key}.{index}", array) for index, array in enumerate(value)]
        elif key == "fields" and isinstance(value, Mapping):
            fields[key] = {name: replace(f"{key}.{name}", array) for name, array in value.items()}
        elif key == "groups" and isinstance(value, Mapping):
            # As an array, a label takes less of the cap than as a field.
            fields[key] = {name: replace(key, labels) for name, labels in value.items()}
    return fields


def plain(value: Any, key: str = "") -> Any:
    """The same in the types of JSON. `key` is where it stands, for a message."""
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Fraction | Decimal):
        return str(value)
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic | int | float)):
        dtype = np.dtype(value)
        return dtype.name if dtype.isnative and dtype.kind in "biufc" else dtype.str
    if isinstance(value, np.number | np.bool_ | np.ndarray) or is_instance(value, "xarray", "DataArray"):
        array = np.asarray(value)
        return plain((array.astype(float) if array.dtype.kind == "f" else array).tolist(), key)
    if isinstance(value, Mapping):
        return {str(plain(name, key)): plain(item, f"{key}.{name}".lstrip(".")) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item, key) for item in value]
    raise InputError(f"{key or 'problem'}: a value of the type `{type(value).__name__}` cannot stand here")
