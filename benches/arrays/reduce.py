"""`reduce` against a direct-I/O read, xarray with Dask, and tensorstore. Usage: reduce.py FOLDER CASE..."""

import json
import mmap
import os
import statistics
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import tensorstore as ts
import xarray as xr
import zarr
from harness import MIB, Bench, Timing, main, random_npy, remove
from zarr.codecs import ZstdCodec

MAPS = (8192, 256, 256)
VOLUME = (512, 1024, 1024)
CHUNK = (128, 128, 128)
LEVELS = 4
READERS = 4


def direct_read(output: str, source: str) -> None:
    """The floor of a job that reads a file once and writes next to nothing."""
    file = os.open(source, os.O_RDONLY | os.O_DIRECT)

    def read_share(first: int) -> None:
        buffer = mmap.mmap(-1, 8 * MIB, flags=mmap.MAP_PRIVATE)
        buffer.madvise(mmap.MADV_HUGEPAGE)
        for offset in range(first * len(buffer), os.fstat(file).st_size, READERS * len(buffer)):
            os.preadv(file, [buffer], offset)

    with ThreadPoolExecutor(READERS) as pool:
        list(pool.map(read_share, range(READERS)))
    Path(output).touch()


def xarray_median(output: str, source: str, rows: int) -> None:
    maps = xr.DataArray(da.from_zarr(source), dims=("time", "y", "x"))
    np.save(output, maps.chunk(time=-1, y=rows).median("time", skipna=False).values)


def tensorstore_pyramid(output: str, source: str) -> None:
    """Each level is made from the one before as it is stored."""
    context = ts.Context({"file_io_sync": False})
    level: Any = ts.open({"driver": "zarr3", "kvstore": f"file://{source}"}, context=context).result()
    codecs = [{"name": "bytes"}, {"name": "zstd", "configuration": {"level": 1}}]
    grid = {"name": "regular", "configuration": {"chunk_shape": CHUNK}}
    for index in range(LEVELS):
        values = ts.downsample(level, [2, 2, 2], "mean") if index else level
        metadata = {"codecs": codecs, "chunk_grid": grid, "shape": values.shape, "data_type": "uint16"}
        spec = {"driver": "zarr3", "kvstore": f"file://{output}/{index}", "metadata": metadata}
        level = ts.open(spec, create=True, context=context).result()
        level.write(values).result()


def in_turns(
    bench: Bench, problem: Mapping[str, object], source: Path, output: Path, peer: Callable[[], Timing | None]
) -> list[str]:
    """Medians of rounds in which the peer and outcore take turns."""
    problem = {"kind": "reduce", "input": source, "memory": "256 MiB", **problem}
    theirs, ours = [], []
    for _ in range(bench.rounds):
        timing = peer()
        assert timing
        theirs.append(timing)
        ours.append(bench.outcore(problem, [source], output))
    result = json.loads(ours[0].stdout)
    print(result["scheme"], result["measured"], file=sys.stderr)
    other, own = (
        Timing(statistics.median(run.seconds for run in side), max(run.peak_bytes for run in side), "")
        for side in (theirs, ours)
    )
    return [str(own), str(other), f"{own.seconds / other.seconds:.2f}", f"{result['objective']['value']:.2f} s"]


def mean_case(bench: Bench) -> list[str]:
    source, output, theirs = (bench.folder / name for name in ("in.npy", "out.npy", "nothing"))
    random_npy(source, MAPS, "f4")
    problem = {"window": [-1, 1, 1], "statistic": "mean"}
    cells = in_turns(bench, problem, source, output, lambda: bench.peer("read", [source], [source], theirs, 600))
    np.testing.assert_allclose(np.load(output)[0], np.load(source, mmap_mode="r")[:, 0].mean(0, "f8"), rtol=1e-6)
    return cells


def create(path: Path, shape: Sequence[int], chunks: Sequence[int], dtype: str, codec: ZstdCodec | None) -> Any:
    return zarr.create_array(path, shape=tuple(shape), chunks=tuple(chunks), dtype=dtype, compressors=codec)


def median_case(bench: Bench) -> list[str]:
    source, output, theirs = (bench.folder / name for name in ("in.zarr", "out.npy", "theirs.npy"))
    maps, random = create(source, MAPS, (32, *MAPS[1:]), "f4", None), np.random.default_rng(1)
    for start in range(0, MAPS[0], 256):
        maps[start : start + 256] = random.random((256, *MAPS[1:]), "f4")
    problem = {"window": [-1, 1, 1], "statistic": "median"}
    cells = in_turns(bench, problem, source, output, lambda: bench.peer("xarray", [source, 16], [source], theirs, 600))
    np.testing.assert_allclose(np.load(output), np.load(theirs), rtol=1e-6)
    return cells


def pyramid_case(bench: Bench) -> list[str]:
    source, output, theirs = (bench.folder / name for name in ("in.zarr", "out.zarr", "theirs.zarr"))
    volume, random = create(source, VOLUME, CHUNK, "u2", ZstdCodec(level=1)), np.random.default_rng(1)
    # A smooth background with a camera's noise.
    background = (1000 + 500 * np.sin(np.arange(VOLUME[2]) / 40)).astype("u2")
    for start in range(0, VOLUME[0], CHUNK[0]):
        volume[start : start + CHUNK[0]] = background + random.integers(0, 32, (CHUNK[0], *VOLUME[1:]), "u2")
    problem = {"window": [2, 2, 2], "statistic": "mean", "levels": LEVELS, "chunks": CHUNK}
    cells = in_turns(bench, problem, source, output, lambda: bench.peer("tensorstore", [source], [source], theirs, 600))
    last = [np.asarray(zarr.open_array(top / str(LEVELS - 1))[...]) for top in (output, theirs)]
    np.testing.assert_array_equal(last[0], last[1])
    remove(theirs)
    return cells


if __name__ == "__main__":
    main(
        {"mean": mean_case, "median": median_case, "pyramid": pyramid_case},
        {"read": direct_read, "xarray": xarray_median, "tensorstore": tensorstore_pyramid},
        ["Case", "outcore", "Peer", "× the peer's time", "Predicted"],
    )
