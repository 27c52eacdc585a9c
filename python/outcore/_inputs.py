"""Python's arrays and datasets, as the engine asks for them: listed first, and then read box by box."""

import contextlib
import json
import os
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

Box: TypeAlias = list[tuple[int, int]]
Bytes: TypeAlias = NDArray[np.uint8]
Supplied: TypeAlias = tuple[str, str, list[str], Callable[[str, Box], Bytes]]


def is_instance(value: object, module: str, name: str) -> bool:
    """Imports nothing, since a module that was never imported has made no value."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_array(value: object) -> bool:
    return all(hasattr(value, name) for name in ("shape", "dtype", "__getitem__")) and not is_dataset(value)


def is_dataset(value: object) -> bool:
    return is_instance(value, "xarray", "Dataset") or is_instance(value, "zarr", "Group")


def check_aligned(arrays: Mapping[str, Any]) -> None:
    """Arrays are combined by position, where xarray would line them up by their coordinates."""
    first: dict[tuple[Any, int], tuple[str, NDArray[Any]]] = {}
    for key, array in arrays.items():
        if not is_instance(array, "xarray", "DataArray"):
            continue
        for dim in array.dims:
            if dim not in array.coords:
                continue
            labels = array[dim].values
            other, expected = first.setdefault((dim, len(labels)), (key, labels))
            if not _are_same_labels(labels, expected):
                remedy = "align them first, or pass `.variable` to combine them by position"
                raise InputError(f"{key}: its coordinate `{dim}` differs from that of {other}; {remedy}")


def _are_same_labels(one: NDArray[Any], other: NDArray[Any]) -> bool:
    if one.dtype.kind == other.dtype.kind == "f":
        # One grid may have been stored in two widths.
        narrower = min(one.dtype, other.dtype, key=lambda dtype: dtype.itemsize)
        one, other = one.astype(narrower), other.astype(narrower)
    return bool(np.array_equal(one, other, equal_nan=one.dtype.kind == other.dtype.kind and one.dtype.kind in "fMm"))


def as_bytes(array: NDArray[Any]) -> Bytes:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


class Arrays:
    """One array, or those of a dataset. Each is known by its path from the top, which for a lone array is empty."""

    def __init__(self, value: Any, with_coordinates: bool) -> None:
        self._groups: dict[str, Mapping[Any, Any]] = {}
        self._entries: dict[str, dict[str, Any]] = {}
        self.members: dict[str, tuple[Any, np.dtype[Any]]] = {}
        self.files: set[str] = set()
        self._lock = threading.Lock()
        if is_instance(value, "xarray", "DataArray") and with_coordinates:
            self._add_dataset(value.to_dataset(name=_free_name(value)))
        elif is_instance(value, "xarray", "DataArray"):
            self._add_variable("", value.variable)
        elif is_instance(value, "xarray", "Variable"):
            self._add_variable("", value)
        elif is_instance(value, "xarray", "Dataset"):
            self._add_dataset(value)
        elif is_instance(value, "zarr", "Group") or is_instance(value, "zarr", "Array"):
            self._add_zarr("", value)
        else:
            self._add_sliceable(value)

    def listing(self) -> str:
        return json.dumps({"groups": self._groups, "variables": self._entries}, default=_attribute, skipkeys=True)

    def supplied_at(self, key: str) -> Supplied:
        return key, self.listing(), sorted(self.files), self.read

    def read(self, name: str, box: Box) -> Bytes:
        array, dtype = self.members[name]
        # Some readers, such as netCDF4's, must not be called from two threads at once.
        is_thread_safe = isinstance(array, np.ndarray) or is_instance(array, "xarray", "Variable")
        with contextlib.nullcontext() if is_thread_safe else self._lock:
            piece = _values(array[tuple(slice(*ends) for ends in box) or ...])
        shape = tuple(stop - start for start, stop in box)
        if piece.shape != shape or not np.can_cast(piece.dtype, dtype):
            wanted = f"{dtype} of the shape {shape}"
            raise InputError(f"slicing an input gave {piece.dtype} of the shape {piece.shape}, in place of {wanted}")
        return as_bytes(piece.astype(dtype, copy=False))

    def _add(self, name: str, array: Any, dtype: np.dtype[Any], chunks: Any, **facts: Any) -> None:
        entry = {"shape": [int(length) for length in array.shape], "chunks": _sides(chunks), "attributes": {}, **facts}
        if dtype.kind in "OT":
            elements = _values(array[...]).ravel().tolist() if name else [None]
            entry |= {"descr": "|O", "strings": elements if all(isinstance(it, str) for it in elements) else None}
        else:
            dtype = dtype.newbyteorder("=")
            entry["descr"] = dtype.descr if dtype.names else dtype.str
        self._entries[name] = entry
        self.members[name] = array, dtype

    def _add_sliceable(self, array: Any) -> None:
        if isinstance(array, np.ndarray) or is_instance(array, "dask.array", "Array") or 0 in array.shape:
            dtype = np.dtype(array.dtype)
        else:
            # What slicing gives may not be what is stored: netCDF4 unpacks integers into floats.
            dtype = np.asarray(array[(slice(0, 1),) * len(array.shape) or ...]).dtype
        self._note_file(getattr(getattr(array, "file", array), "filename", None))
        self._add("", array, dtype, getattr(array, "chunks", None))

    def _add_zarr(self, name: str, node: Any) -> None:
        attributes = dict(node.attrs)
        if is_dataset(node):
            self._groups[name] = attributes
            for member in sorted(node):
                self._add_zarr(f"{name}/{member}".lstrip("/"), node[member])
            return
        metadata, dtype = getattr(node, "metadata", None), np.dtype(node.dtype)
        dims = attributes.pop("_ARRAY_DIMENSIONS", getattr(metadata, "dimension_names", None))
        facts = {"dims": dims, "attributes": attributes}
        if node.fill_value is not None and dtype.kind not in "OT":
            facts["fill"] = as_bytes(np.array(node.fill_value, dtype.newbyteorder("="))).tolist()
            # So xarray reads the fill value of Zarr 2.
            facts["fill_is_missing"] = dims is not None and getattr(metadata, "zarr_format", 2) == 2
        self._add(name, node, dtype, node.chunks, **facts)

    def _add_dataset(self, dataset: Any) -> None:
        from xarray.conventions import encode_dataset_coordinates

        variables, self._groups[""] = encode_dataset_coordinates(dataset)
        self._note_file(dataset.encoding.get("source"))
        for name, variable in variables.items():
            if not isinstance(name, str) or not name or "/" in name or name.startswith("."):
                raise InputError(f"input: {name!r} cannot be the name of a Zarr array")
            self._add_variable(name, variable)

    def _add_variable(self, name: str, variable: Any) -> None:
        """Its values are those that xarray shows. Only a dataset's times are encoded, as in a file."""
        encoding = variable.encoding
        self._note_file(encoding.get("source"))
        if name and variable.dtype.kind in "MmO":
            variable = _encode_times(variable)
        attributes = {key: encoding[key] for key in ("bounds", "grid_mapping") if key in encoding} | variable.attrs
        stored = encoding.get("preferred_chunks", {})
        chunks = variable.chunks or [stored.get(dim) for dim in variable.dims]
        dims = [str(dim) for dim in variable.dims]
        dtype = variable.dtype if isinstance(variable.dtype, np.dtype) else np.dtype(object)
        self._add(name, variable, dtype, chunks, dims=dims, attributes=attributes)

    def _note_file(self, path: object) -> None:
        if isinstance(path, str | os.PathLike):
            self.files.add(os.fsdecode(path))


def _free_name(array: Any) -> str:
    return "data" if array.name is None or array.name in array.coords else str(array.name)


def _encode_times(variable: Any) -> Any:
    from xarray.coding.times import CFDatetimeCoder, CFTimedeltaCoder

    variable = variable.copy(deep=False)
    variable.encoding = {key: value for key, value in variable.encoding.items() if key in ("units", "calendar")}
    if variable.chunks:
        # Without the values, xarray would take units that are too fine for long spans.
        variable = variable.compute(scheduler="synchronous")
    return CFTimedeltaCoder().encode(CFDatetimeCoder().encode(variable))


def _values(piece: Any) -> NDArray[Any]:
    if is_instance(piece, "xarray", "Variable"):
        piece = piece.data
    if is_instance(piece, "dask.array", "Array"):
        # Dask's own threads would outlive the call, and hold memory that the plan does not know of.
        piece = piece.compute(scheduler="synchronous")
    if is_instance(piece, "numpy.ma", "MaskedArray") and piece.mask.any():
        if piece.dtype.kind not in "fc":
            raise InputError(f"an input has masked values, and {piece.dtype} has no NaN for them: fill them first")
        piece = piece.filled(np.nan)
    return np.asarray(piece)


def _sides(chunks: Any) -> list[int] | None:
    """The sides of a chunk, from those of h5py and Zarr or from Dask's lengths of all the chunks."""
    if not isinstance(chunks, list | tuple) or not chunks or None in chunks:
        return None
    return [max(1, int(np.max(side))) for side in chunks]


def _attribute(value: object) -> object:
    """An attribute that JSON has no type for."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "Mm":
        return value.tolist()
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)
