"""`rechunk` against the limit, tensorstore and Dask."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import tensorstore as ts
from data import camera_volume, create_zarr, random_npy, random_zarr, read_zarr, temperatures
from harness import Bench, Table, Timing, ratio, stored_bytes
from limit import COLUMNS, against_limit

SIDE = 16384
CUBE = (64, 128, 128)
SERIES = (4380, 10, 10)


def open_tensorstore(path: str) -> Any:
    return ts.open({"driver": "zarr3", "kvstore": f"file://{path}"}).result()


def create_tensorstore(path: str, like: Any, chunks: Sequence[int], codecs: Sequence[object]) -> Any:
    """Its files are synced together at the end, as outcore's are, and not one by one."""
    grid = {"name": "regular", "configuration": {"chunk_shape": chunks}}
    metadata = {"shape": like.shape, "data_type": like.dtype.name, "chunk_grid": grid, "codecs": codecs}
    spec = {"driver": "zarr3", "kvstore": f"file://{path}", "metadata": metadata, "context": {"file_io_sync": False}}
    return ts.open(spec, create=True).result()


def zstd(level: int) -> list[object]:
    return [{"name": "bytes"}, {"name": "zstd", "configuration": {"level": level}}]


def tensorstore_rechunk(output: str, source: str, chunks: Sequence[int], way: str) -> None:
    array = open_tensorstore(source)
    target = create_tensorstore(output, array, chunks, zstd(3))
    if way == "all in memory":
        target.write(array.read().result(), can_reference_source_data_indefinitely=True).result()
    else:
        target.write(array).result()


def dask_rechunk(output: str, source: str, chunks: Sequence[int]) -> None:
    array = da.from_zarr(source).rechunk(tuple(chunks))
    da.store(array, create_zarr(output, array.shape, chunks, array.dtype, None), lock=False)


def tensorstore(bench: Bench, source: Path, chunks: Sequence[int], ways: Sequence[str]) -> Timing | None:
    settings = [[source, chunks, way] for way in ways]
    return bench.best(tensorstore_rechunk, settings, [source], bench.folder / "theirs.zarr")


def check(source: Path, output: Path, box: Any) -> None:
    np.testing.assert_array_equal(read_zarr(output, box), read_zarr(source, box))


def copy_case(bench: Bench) -> list[str]:
    source, output = camera_volume(bench.folder / "in.zarr", bench.scaled(256), CUBE, 3), bench.folder / "out.zarr"
    measured = against_limit(bench, {"kind": "rechunk", "input": source}, [source], output)
    check(source, output, -1)
    peer = tensorstore(bench, source, CUBE, ["streaming", "all in memory"])
    return measured.cells(1.15) + measured.beside("tensorstore", peer)


def series_case(compressor: str, bench: Bench) -> list[str]:
    source, output = temperatures(bench.folder / "in.zarr", bench.scaled(SERIES[0])), bench.folder / "out.zarr"
    chunks = [bench.scaled(SERIES[0]), *SERIES[1:]]
    problem = {"kind": "rechunk", "input": source, "chunks": chunks, "compressor": compressor}
    measured = against_limit(bench, problem, [source], output)
    check(source, output, np.s_[-24:, -30:, -30:])
    peer = tensorstore(bench, source, chunks, ["all in memory"])
    if compressor != "auto" or not peer:
        return measured.cells(1.3) + measured.beside("tensorstore", peer)
    theirs, speed = measured.beside("tensorstore with zstd", peer, at_least=3)
    size = ratio(stored_bytes(output) / stored_bytes(bench.folder / "theirs.zarr"), at_most=1.1)
    return [*measured.cells(1.3), theirs, f"{speed}, at a size of {size}"]


def turn_case(bench: Bench) -> list[str]:
    shape, output = (bench.scaled(SIDE), SIDE), bench.folder / "out.zarr"
    source, chunks = random_zarr(bench.folder / "in.zarr", shape, (64, SIDE), "f8"), [shape[0], 64]
    measured = against_limit(bench, {"kind": "rechunk", "input": source, "chunks": chunks}, [source], output)
    check(source, output, np.s_[-64:, -200:])
    peer = bench.best(dask_rechunk, [[source, chunks]], [source], output)
    return measured.cells(2.1) + measured.beside("Dask", peer)


def transpose_case(bench: Bench) -> list[str]:
    source, output = random_npy(bench.folder / "in.npy", (bench.scaled(SIDE), SIDE), "f8"), bench.folder / "out.npy"
    measured = against_limit(bench, {"kind": "rechunk", "input": source, "axes": [1, 0]}, [source], output)
    corners = [np.load(path, mmap_mode="r")[-100:, -100:] for path in (source, output)]
    np.testing.assert_array_equal(corners[0].T, corners[1])
    return measured.cells(2.1)


TABLES = [
    Table(
        "rechunk",
        COLUMNS,
        {
            "Copy, zstd": copy_case,
            "Maps to series, zstd": partial(series_case, "zstd"),
            "Maps to series, `auto`": partial(series_case, "auto"),
            "Rows to columns": turn_case,
            "Transpose": transpose_case,
        },
    )
]
