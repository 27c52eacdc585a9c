"""NetCDF against xarray, TIFF against tifffile with tensorstore, and many files."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import tensorstore as ts
import tifffile
import xarray as xr
from data import read_zarr
from harness import Bench, Table, Timing, median, ratio
from limit import COLUMNS, against_limit
from rechunk import zstd
from zarr.codecs import ZstdCodec

PLANES, SIDE = 512, 1024
CUBE, SHARD = 64, 256
LEVEL = 1
NETCDF_FILES = 10_000
WEEKS, HOURS, LATITUDES, LONGITUDES = 8, 168, 360, 720
SERIES = {"time": -1, "lat": 10, "lon": 10}
SMALL_ARRAYS = 2000


def plane(number: int) -> np.ndarray:
    """Smooth structure under a camera's noise."""
    wave = np.sin(np.arange(SIDE) / 90 + number / 40)
    noise = np.random.default_rng(number).integers(0, 24, (SIDE, SIDE), "u2")
    return noise + (500 + 400 * np.outer(wave, wave)).astype("u2")


def tensorstore_cubes(output: str, folder: str, planes: int, depth: int) -> None:
    """Decodes `depth` planes on all cores while the ones before are written. Shards are written once at 256."""
    metadata = {
        "shape": [planes, SIDE, SIDE],
        "data_type": "uint16",
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [SHARD] * 3}},
        "codecs": [{"name": "sharding_indexed", "configuration": {"chunk_shape": [CUBE] * 3, "codecs": zstd(LEVEL)}}],
    }
    spec = {"driver": "zarr3", "kvstore": f"file://{output}", "metadata": metadata, "context": {"file_io_sync": False}}
    array = ts.open(spec, create=True).result()

    def decode(number: int, into: np.ndarray) -> None:
        tifffile.imread(f"{folder}/z{number}.tif", out=into, maxworkers=1)

    writing = None
    with ThreadPoolExecutor() as pool:
        for start in range(0, planes, depth):
            slab = np.empty((min(depth, planes - start), SIDE, SIDE), "u2")
            list(pool.map(decode, range(start, planes), slab))
            if writing:
                writing.result()
            writing = array[start : start + len(slab)].write(slab, can_reference_source_data_indefinitely=True)
    if writing:
        writing.result()


def tiff_case(bench: Bench) -> list[str]:
    folder, output, planes = bench.folder / "planes", bench.folder / "out.zarr", bench.scaled(PLANES)
    folder.mkdir()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda z: tifffile.imwrite(folder / f"z{z}.tif", plane(z), compression="lzw"), range(planes)))
    problem = {
        "kind": "rechunk",
        "input": {"files": folder / "*.tif", "stack": "z"},
        "chunks": [CUBE] * 3,
        "shards": [SHARD] * 3,
        "compressor": {"zstd": {"level": LEVEL}},
    }
    measured = against_limit(bench, problem, [folder], output)
    assert np.array_equal(read_zarr(output, planes // 2), plane(planes // 2))
    peer = bench.best(tensorstore_cubes, [[folder, planes, SHARD], [folder, planes, CUBE]], [folder], output)
    return measured.cells() + measured.beside("tensorstore", peer, at_least=2)


def xarray_series(output: str, folder: str, side: int) -> None:
    """Dask moves whole files into columns of `side` squared, each of which is several of the output's chunks."""
    dataset = xr.open_mfdataset(f"{folder}/*.nc", chunks={"time": -1}, data_vars="minimal").drop_encoding()
    chunks = (dataset.sizes["time"], SERIES["lat"], SERIES["lon"])
    encoding: Any = {"t2m": {"chunks": chunks, "compressors": ZstdCodec(level=LEVEL)}}
    dataset.chunk({"time": -1, "lat": side, "lon": side}).to_zarr(output, encoding=encoding, consolidated=False)


def write_week(folder: Path, number: int, hours: int) -> np.ndarray:
    """An hour in each chunk: a smooth field with noise, kept to 1/64 K. Returns the series at one point."""
    shape = (hours, LATITUDES, LONGITUDES)
    smooth = 280 + 20 * np.outer(np.sin(np.arange(LATITUDES) / 50), np.cos(np.arange(LONGITUDES) / 70))
    values = smooth.round(0).astype("f4") + np.random.default_rng(number).integers(0, 64, shape, "u1") / np.float32(64)
    with netCDF4.Dataset(folder / f"{number:02}.nc", "w") as file:
        for name, length in zip(SERIES, shape, strict=True):
            file.createDimension(name, length)
            file.createVariable(name, "f8", (name,))[:] = range(length)
        file["time"].units = f"hours since {np.datetime64('1990-01-01') + np.timedelta64(number, 'W')}"
        file.createVariable("t2m", "f4", tuple(SERIES), zlib=True, complevel=1, chunksizes=(1, *shape[1:]))[:] = values
    return np.array(values[:, 7, 9])


def netcdf_case(bench: Bench) -> list[str]:
    folder, output = bench.folder / "weeks", bench.folder / "out.zarr"
    folder.mkdir()
    series = np.concatenate([write_week(folder, number, bench.scaled(HOURS)) for number in range(WEEKS)])
    problem = {
        "kind": "rechunk",
        "input": {"files": folder / "*.nc", "along": "time"},
        "chunks": SERIES,
        "compressor": {"zstd": {"level": LEVEL}},
    }
    measured = against_limit(bench, problem, [folder], output)
    assert np.array_equal(read_zarr(output / "t2m", np.s_[:, 7, 9]), series)
    peer = bench.best(xarray_series, [[folder, 120], [folder, 40]], [folder], output)
    return measured.cells(1.3) + measured.beside("xarray", peer, at_least=3)


def within_ten_seconds(timings: list[Timing]) -> list[str]:
    return [str(median(timings)), ratio(median(timings).seconds / 10, at_most=1)]


def small_case(bench: Bench) -> list[str]:
    source, output = bench.folder / "small.nc", bench.folder / "out.zarr"
    count = bench.scaled(SMALL_ARRAYS)
    with netCDF4.Dataset(source, "w") as file:
        file.createDimension("y", 30)
        file.createDimension("x", 40)
        variables = [file.createVariable(f"v{number}", "f4", ("y", "x"), zlib=True) for number in range(count)]
        for number, variable in enumerate(variables):
            variable[:] = number + 1
    timings = [bench.outcore({"kind": "rechunk", "input": source}, [source], output) for _ in range(bench.rounds)]
    assert np.all(read_zarr(output / f"v{count - 1}", ...) == count)
    return within_ten_seconds(timings)


def plan_case(bench: Bench) -> list[str]:
    """A day in each file, with its own date for time and its own packing."""
    folder = bench.folder / "days"
    folder.mkdir()
    with netCDF4.Dataset(bench.folder / "day.nc", "w") as file:
        for name, length in {"time": 24, "lat": 18, "lon": 36}.items():
            file.createDimension(name, None if name == "time" else length)
            file.createVariable(name, "f8", (name,))[:] = range(length)
        for name in "t2m", "tp":
            file.createVariable(name, "i2", ("time", "lat", "lon"), zlib=True)[:] = 1
    for day in range(bench.scaled(NETCDF_FILES)):
        with netCDF4.Dataset(shutil.copy(bench.folder / "day.nc", folder / f"{day}.nc"), "a") as file:
            file["time"].units = f"hours since {np.datetime64('1990-01-01') + np.timedelta64(day, 'D')}"
            file["t2m"].scale_factor = 1 + day / NETCDF_FILES
    source = {"files": f"{folder}/*.nc", "along": "time"}
    problem = Path(bench.folder, "problem.json")
    years = {**SERIES, "time": 8760}
    problem.write_text(json.dumps({"kind": "rechunk", "input": source, "chunks": years, "memory": "256 MiB"}))
    timings = [bench.time([bench.binary, "solve", problem], [folder], bench.folder / "no") for _ in range(bench.rounds)]
    return within_ten_seconds(timings)


TABLES = [
    Table("formats", COLUMNS, {"NetCDF": netcdf_case, "TIFF": tiff_case}),
    Table("many-files", ["Case", "outcore", "Share of 10 s"], {"10,000 files": plan_case, "2,000 arrays": small_case}),
]
