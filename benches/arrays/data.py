"""The arrays that several benchmarks work on."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from harness import CORES, MIB
from numpy.typing import NDArray
from zarr.codecs import ZstdCodec

Array = NDArray[Any]


def random_npy(path: Path, shape: Sequence[int], dtype: str) -> Path:
    """Uniform noise, from 0 to 1 or over all of an integer type, written in little memory."""
    random, left = np.random.default_rng(1), int(np.prod(shape))
    count = min(left, 8 * MIB + 1)
    if np.dtype(dtype).kind == "f":
        block = random.random(count).astype(dtype)
    else:
        block = np.frombuffer(random.bytes(count * np.dtype(dtype).itemsize), dtype)
    with path.open("wb") as file:
        header = {"descr": block.dtype.str, "fortran_order": False, "shape": tuple(shape)}
        np.lib.format.write_array_header_1_0(file, header)
        while left:
            block[:left].tofile(file)
            left -= min(left, block.size)
    return path


def create_zarr(path: Path | str, shape: Sequence[int], chunks: Sequence[int], dtype: Any, level: int | None) -> Any:
    """With zstd at this level, or uncompressed."""
    codec = None if level is None else ZstdCodec(level=level)
    return zarr.create_array(path, shape=tuple(shape), chunks=tuple(chunks), dtype=dtype, compressors=codec)


def read_zarr(path: Path, box: Any) -> Array:
    return np.asarray(zarr.open_array(path)[box])


def fill(array: Any, slab: Callable[[range], Array]) -> None:
    """`slab` gives the elements at some indices of the first axis."""

    def write(start: int) -> None:
        indices = range(start, min(start + array.chunks[0], array.shape[0]))
        array[indices.start : indices.stop] = slab(indices)

    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(write, range(0, array.shape[0], array.chunks[0])))


def random_zarr(path: Path, shape: Sequence[int], chunks: Sequence[int], dtype: Any) -> Path:
    """Uniform noise, uncompressed."""
    array = create_zarr(path, shape, chunks, dtype, None)
    fill(array, lambda rows: np.random.default_rng(rows.start).random((len(rows), *shape[1:]), dtype))
    return path


def temperatures(path: Path, times: int) -> Path:
    """Maps of 181 × 360 float32, 24 to a chunk: smooth with noise, rounded to two decimals, at zstd's default level."""
    y, x = np.ogrid[:181, :360]

    def maps(indices: range) -> Array:
        t = np.array(indices)[:, None, None]
        smooth = 280 + 20 * np.cos(y / 58) * np.sin(x / 57 + t / 700) + 5 * np.sin(t / 4 + x / 60)
        return np.asarray(np.round(smooth + np.random.default_rng(indices.start).normal(0, 0.5, smooth.shape), 2))

    fill(create_zarr(path, (times, 181, 360), (24, 181, 360), "f4", 3), maps)
    return path


def camera_volume(path: Path, planes: int, chunks: Sequence[int], level: int) -> Path:
    """Planes of 1024² uint16: a smooth background with a camera's noise."""
    background = (1000 + 500 * np.sin(np.arange(1024) / 40)).astype("u2")

    def slab(indices: range) -> Array:
        return background + np.random.default_rng(indices.start).integers(0, 32, (len(indices), 1024, 1024), "u2")

    fill(create_zarr(path, (planes, 1024, 1024), chunks, "u2", level), slab)
    return path


class Mapped:
    """A .npy file for Dask, which would copy or hash the whole of a bare `memmap`."""

    def __init__(self, path: str) -> None:
        self.path, values = path, np.load(path, mmap_mode="r")
        self.shape, self.dtype, self.ndim = values.shape, values.dtype, values.ndim

    @classmethod
    def create(cls, path: str, like: Any) -> "Mapped":
        np.lib.format.open_memmap(path, "w+", like.dtype, like.shape)
        return cls(path)

    def __getitem__(self, box: tuple[slice, ...]) -> Array:
        return np.array(np.load(self.path, mmap_mode="r")[box])

    def __setitem__(self, box: tuple[slice, ...], block: Array) -> None:
        np.load(self.path, mmap_mode="r+")[box] = block
