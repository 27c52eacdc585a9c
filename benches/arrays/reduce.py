"""`reduce` against the limit, xarray with Dask, and tensorstore."""

import dask.array as da
import numpy as np
import tensorstore as ts
import xarray as xr
from data import camera_volume, random_npy, random_zarr, read_zarr
from harness import Bench, Table
from limit import COLUMNS, against_limit
from rechunk import create_tensorstore, open_tensorstore, zstd

TIMES, MAP = 8192, (256, 256)
CUBE = (128, 128, 128)
LEVELS = 4


def xarray_median(output: str, source: str, rows: int) -> None:
    maps = xr.DataArray(da.from_zarr(source), dims=("time", "y", "x"))
    np.save(output, maps.chunk(time=-1, y=rows).median("time", skipna=False).values)


def tensorstore_pyramid(output: str, source: str) -> None:
    """Each level is made from the one before as it is stored."""
    level = open_tensorstore(source)
    for index in range(LEVELS):
        values = ts.downsample(level, [2, 2, 2], "mean") if index else level
        level = create_tensorstore(f"{output}/{index}", values, CUBE, zstd(1))
        level.write(values).result()


def mean_case(bench: Bench) -> list[str]:
    source, output = random_npy(bench.folder / "in.npy", (bench.scaled(TIMES), *MAP), "f4"), bench.folder / "out.npy"
    problem = {"kind": "reduce", "input": source, "window": [-1, 1, 1], "statistic": "mean"}
    measured = against_limit(bench, problem, [source], output, more_rounds=4)
    np.testing.assert_allclose(np.load(output)[0], np.load(source, mmap_mode="r")[:, 0].mean(0, "f8"), rtol=1e-6)
    return measured.cells(1.15)


def median_case(bench: Bench) -> list[str]:
    source = random_zarr(bench.folder / "in.zarr", (bench.scaled(TIMES // 2), *MAP), (32, *MAP), "f4")
    output, theirs = bench.folder / "out.npy", bench.folder / "theirs.npy"
    problem = {"kind": "reduce", "input": source, "window": [-1, 1, 1], "statistic": "median"}
    measured = against_limit(bench, problem, [source], output)
    np.testing.assert_allclose(np.load(output)[0], np.median(read_zarr(source, np.s_[:, 0]), 0), rtol=1e-6)
    peer = bench.best(xarray_median, [[source, 16], [source, 4]], [source], theirs)
    return measured.cells() + measured.beside("xarray", peer, at_least=3)


def pyramid_case(bench: Bench) -> list[str]:
    source = camera_volume(bench.folder / "in.zarr", bench.scaled(512, 16), CUBE, 1)
    output, theirs = bench.folder / "out.zarr", bench.folder / "theirs.zarr"
    problem = {"kind": "reduce", "input": source, "window": [2, 2, 2], "statistic": "mean", "levels": LEVELS}
    measured = against_limit(bench, {**problem, "chunks": CUBE}, [source], output)
    if peer := bench.best(tensorstore_pyramid, [[source]], [source], theirs):
        assert np.array_equal(read_zarr(output / str(LEVELS - 1), ...), read_zarr(theirs / str(LEVELS - 1), ...))
    return measured.cells(1.15) + measured.beside("tensorstore", peer, at_least=1.5)


TABLES = [Table("reduce", COLUMNS, {"Mean": mean_case, "Median": median_case, "Pyramid": pyramid_case})]
