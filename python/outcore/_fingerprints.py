"""What a job's plan records of Python's arrays and functions, so that it is not resumed with others."""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Iterator
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from ._inputs import Arrays

_CORNER_SIDE = 4
_BUFFER_ELEMENTS = 1 << 16


def of_arrays(arrays: Arrays) -> str:
    """Covers all values that are in memory. Of the others it covers two corners, and the files that are known."""

    def pieces() -> Iterator[bytes]:
        yield arrays.listing().encode()
        for status in (os.stat(file) for file in sorted(arrays.files) if os.path.exists(file)):
            yield f"{status.st_size} {status.st_mtime_ns}".encode()
        for name, (array, dtype) in arrays.members.items():
            # An xarray variable's `data` would load it.
            values = getattr(array, "_data", array)
            if dtype.kind in "OT" or 0 in array.shape:
                continue
            if isinstance(values, np.ndarray) and not isinstance(values, np.memmap):
                yield from _elements(values)
            else:
                yield arrays.read(name, [(0, min(_CORNER_SIDE, side)) for side in array.shape]).tobytes()
                yield arrays.read(name, [(max(0, side - _CORNER_SIDE), side) for side in array.shape]).tobytes()

    return _digest(pieces())


def of_function(func: Any) -> str:
    """Covers its code, and the functions, numbers, strings and NumPy arrays that it names within its own module."""
    home = _module_of(func)
    seen = set()

    def pieces(value: Any) -> Iterator[bytes]:
        inner: Iterable[Any] = ()
        if value is None or isinstance(value, str | bytes | int | float | complex | np.generic):
            yield repr(value).encode()
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield from _elements(value)
        elif isinstance(value, tuple):
            inner = value
        elif isinstance(value, CodeType):
            inner = value.co_code, value.co_names, value.co_consts
        elif isinstance(value, partial):
            inner = value.func, value.args, *value.keywords.items()
        elif isinstance(value, MethodType):
            inner = [value.__func__]
        elif isinstance(value, FunctionType) and value.__module__ == home and value not in seen:
            seen.add(value)
            inner = value.__code__, value.__defaults__, *(value.__kwdefaults__ or {}).items(), *_named_by(value)
        else:
            yield _name(value).encode()
        for item in inner:
            yield from pieces(item)

    return f"{_name(func)} {_digest(pieces(func))}"


def _module_of(func: Any) -> str | None:
    return _module_of(func.func) if isinstance(func, partial) else getattr(func, "__module__", None)


def _name(value: Any) -> str:
    return str(getattr(value, "__name__", type(value).__name__))


def _named_by(func: FunctionType) -> Iterator[Any]:
    for cell in func.__closure__ or ():
        # A variable that is not yet assigned has an empty cell.
        with contextlib.suppress(ValueError):
            yield cell.cell_contents
    codes = [func.__code__]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        yield from (func.__globals__[name] for name in code.co_names if name in func.__globals__)


def _elements(array: Any) -> Iterator[bytes]:
    """In C order, with no copy of the whole."""
    runs: Any = np.nditer(array, ["external_loop", "buffered", "zerosize_ok"], order="C", buffersize=_BUFFER_ELEMENTS)
    return (run.tobytes() for run in runs)


def _digest(pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()[:16]
