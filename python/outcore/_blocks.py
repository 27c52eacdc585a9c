"""A function of the user's own, as the engine calls it: on a trial block first, and then on each real one."""

import json
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import InputError
from ._inputs import Box, Bytes, as_bytes

Block = NDArray[Any]


def prepare(
    func: Callable[..., Any], setup: str, samples: Sequence[bytes], take_peak: Callable[[], int]
) -> tuple[str, "Kernel"]:
    """`take_peak` gives the most that NumPy's arrays have grown by since it was last called."""
    kernel = Kernel(func, json.loads(setup))
    # The first call may import or compile, so it says nothing of the speed.
    reports = [kernel.try_on(samples, take_peak) for _ in range(2)]
    return json.dumps(reports[1] | {"peak": max(report["peak"] for report in reports)}), kernel


class Kernel:
    def __init__(self, func: Callable[..., Any], setup: dict[str, Any]) -> None:
        self._func = func
        self._setup = setup
        self._axes: list[dict[str, Any]] = setup["axes"]
        self._stored = [_dtype(facts["descr"]) for facts in setup["inputs"]]
        # What the trial finds: the results' type, and the sides that they have on whole axes.
        self._dtype: np.dtype[Any] | None = None
        self._lengths: Sequence[int] = ()
        self._is_narrowed = False

    def allocate(self, box: Box) -> list[Bytes]:
        """Memory for the padded blocks. It is Python's own, so the function may keep it."""
        # The engine writes every point but those past a constant boundary.
        new = np.zeros if any(axis["boundary"] == "constant" for axis in self._axes) else np.empty
        return [as_bytes(new(self._padded(box), dtype)) for dtype in self._stored]

    def apply(self, filled: list[Bytes], box: Box) -> Bytes:
        where = "the block [" + ", ".join(f"{start}:{stop}" for start, stop in box) + "]"
        return self._checked(self._call(self._blocks(filled, box), where), box, where)

    def try_on(self, samples: Sequence[bytes], take_peak: Callable[[], int]) -> dict[str, Any]:
        box, where = [(0, side) for side in self._setup["trial"]], "a trial block"
        filled = []
        for sample, dtype in zip(samples, self._stored, strict=True):
            corner = np.frombuffer(sample, dtype).reshape(self._setup["sample"])
            indices = (np.arange(side) % length for side, length in zip(self._padded(box), corner.shape, strict=True))
            filled.append(as_bytes(corner[np.ix_(*indices)]))
        blocks = self._blocks(filled, box)
        given = sum(block.nbytes for block in blocks)

        take_peak()
        started = time.perf_counter()
        result = self._call(blocks, where)
        if self._dtype is None:
            self._learn_from(result)
        self._checked(result, box, where)
        seconds = time.perf_counter() - started

        assert self._dtype is not None
        descr = self._dtype.descr if self._dtype.names else self._dtype.str
        return {"descr": descr, "sides": result.shape, "seconds": seconds, "given": given, "peak": given + take_peak()}

    def _learn_from(self, result: Block) -> None:
        if result.dtype.hasobject:
            raise InputError("func: it must return an array of numbers, not None or other objects")
        self._dtype, self._lengths = result.dtype.newbyteorder("="), result.shape
        wanted = self._setup["dtype"] and _dtype(self._setup["dtype"])
        # The engine converts real numbers as it writes them, with rounding and clipping.
        if wanted is not None and not {result.dtype.kind, wanted.kind} <= set("biuf"):
            self._dtype, self._is_narrowed = wanted, True

    def _padded(self, box: Box) -> tuple[int, ...]:
        return tuple(stop - start + 2 * axis["depth"] for (start, stop), axis in zip(box, self._axes, strict=True))

    def _blocks(self, filled: list[Bytes], box: Box) -> list[Block]:
        """Empties `filled`, so that stored values are freed as soon as they are unpacked."""
        blocks = []
        for dtype, facts in zip(self._stored, self._setup["inputs"], strict=True):
            block = filled.pop(0).view(dtype).reshape(self._padded(box)).astype(dtype.newbyteorder("="), copy=False)
            if facts["packing"]:
                block = _unpacked(block, **facts["packing"])
            self._fill_past_the_edges(block, box)
            blocks.append(block)
        return blocks

    def _fill_past_the_edges(self, block: Block, box: Box) -> None:
        fill = float(self._setup["fill"])
        if fill == 0 and not any(facts["packing"] for facts in self._setup["inputs"]):
            return
        for index, (axis, (start, stop)) in enumerate(zip(self._axes, box, strict=True)):
            if axis["boundary"] == "constant" and axis["depth"]:
                points = np.arange(start - axis["depth"], stop + axis["depth"])
                np.moveaxis(block, index, 0)[(points < 0) | (points >= axis["length"])] = _held(fill, block.dtype)

    def _call(self, blocks: list[Block], where: str) -> Block:
        try:
            result = self._func(*blocks)
        except BaseException as error:
            error.add_note(f"outcore called the function on {where}")
            raise
        if np.ma.is_masked(result):
            raise InputError(f"func: it returned masked values for {where}; fill them first")
        return np.asarray(result)

    def _checked(self, result: Block, box: Box, where: str) -> Bytes:
        given = wanted = self._padded(box)
        if len(self._lengths) == len(given):
            sides = zip(self._axes, self._lengths, given, strict=True)
            wanted = tuple(max(length, 1) if axis["is_whole"] else side for axis, length, side in sides)
        if result.shape != wanted:
            drops_an_axis = result.ndim < len(wanted) and any(axis["is_whole"] for axis in self._axes)
            instead = "must keep each axis, as with keepdims=True" if drops_an_axis else f"must return {wanted}"
            raise InputError(f"func: for {where}, of the shape {given}, it returned {result.shape} and {instead}")
        assert self._dtype is not None
        if not np.can_cast(result.dtype, self._dtype, "same_kind" if self._is_narrowed else "safe"):
            raise InputError(f"func: for {where} it returned {result.dtype}, which {self._dtype} cannot hold")
        return as_bytes(result.astype(self._dtype, order="C", copy=False))


def _dtype(descr: Any) -> np.dtype[Any]:
    fields: Any = descr if isinstance(descr, str) else [tuple(field) for field in descr]
    return np.lib.format.descr_to_dtype(fields)


def _held(fill: float, dtype: np.dtype[Any]) -> Any:
    with np.errstate(all="ignore"):
        value = np.array(fill).astype(dtype)
    if dtype.kind not in "fc" and value != fill:
        raise InputError(f"fill: {dtype} cannot hold {fill}")
    return value


def _unpacked(stored: Block, read_as: DTypeLike, scale: float, offset: float, missing: list[str]) -> Block:
    """By the CF conventions, in the types that `stencil` computes in."""
    stored = stored.view(read_as)
    rescales = (scale, offset) != (1, 0)
    if not rescales and not missing:
        return stored
    is_missing = np.isin(stored, [float(mark) for mark in missing])
    values = stored.astype(np.float64 if rescales else np.promote_types(stored.dtype, np.float32), copy=False)
    if rescales:
        values *= scale
        values += offset
    values[is_missing] = np.nan
    return values
