"""NetCDF 3 and 4 as netCDF4 writes and reads them, and real files."""

from pathlib import Path

import iris_sample_data
import netCDF4
import numpy as np
import xarray as xr
import zarr
from harness import assert_same, copy, correlate, main

RANDOM = np.random.default_rng(0)
FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4_CLASSIC", "NETCDF4"]


def variables(group):
    yield from group.variables.values()
    for child in group.groups.values():
        yield from variables(child)


def check_all(path):
    """The stored values, the dimensions and the attributes of each variable of fixed size."""
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        file.set_auto_chartostring(False)
        for variable in variables(file):
            if variable.dtype is str:
                continue
            source = f"{path}{variable.group().path.rstrip('/')}/{variable.name}"
            copy(source, "out.zarr", chunks=[max(1, length) for length in variable.shape])
            found = zarr.open_array("out.zarr")
            assert_same(np.asarray(found[...]), np.asarray(variable[...]), source)
            assert (found.metadata.dimension_names or ()) == variable.dimensions, source
            assert set(found.attrs) == set(variable.ncattrs()), (source, dict(found.attrs))
            for name in set(found.attrs) - {"_FillValue"}:
                np.testing.assert_equal(found.attrs[name], np.asarray(variable.getncattr(name)).tolist(), source)


def test_each_format():
    for format in FORMATS:
        with netCDF4.Dataset(format, "w", format=format) as file:
            for name, length in {"time": None, "y": 5, "x": 3}.items():
                file.createDimension(name, length)
            wide = ["u2", "i8"] if format in ("NETCDF3_64BIT_DATA", "NETCDF4") else []
            for dtype in ["i1", "i2", "S1", "f8", *wide]:
                file.createVariable(dtype, dtype, ("time", "y", "x"))[:4] = RANDOM.integers(0, 9, (4, 5, 3)).astype(
                    dtype
                )
            file.createVariable("short", "f4", ("time", "x"))[:2] = 1
            file.createVariable("y", "f4", ("y",))[:] = range(5)
            file.createVariable("x", "i4", ("y", "x"))[:] = 7
            file.createVariable("scalar", "f8")[...] = 2.5
            attributes = {"units": "°C", "empty": "", "range": np.float32([0.1, np.nan]), "flag": np.int8(-3)}
            file["i2"].setncatts(attributes | {f"more{number}": number for number in range(9)})
        check_all(format)


def test_the_records_of_a_lone_variable_are_not_padded():
    with netCDF4.Dataset("a.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("time", None)
        file.createDimension("x", 3)
        file.createVariable("a", "i1", ("time", "x"))[:] = np.arange(15).reshape(5, 3)
    check_all("a.nc")


def test_filters_and_groups():
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("time", None)
        group = file.createGroup("model/run")
        group.createDimension("x", 301)
        group.createDimension("letters", 2)
        values = RANDOM.integers(0, 4, (9, 301))
        for compression in ["zlib", *["zstd"] * file.has_zstd_filter()]:
            for dtype, endian in ("<f8", "little"), (">i2", "big"):
                # netCDF sums before it shuffles, which leaves four bytes that are no whole element.
                options = {"compression": compression, "fletcher32": True, "chunksizes": (4, 99), "endian": endian}
                group.createVariable(compression + endian, dtype, ("time", "x"), **options)[:] = values
        group.createVariable("x", "S1", ("x", "letters"))[:] = np.full((301, 2), "a", "S1")
    check_all("a.nc")


def test_packed_values_keep_their_meaning():
    values = np.where(RANDOM.random((6, 8)) < 0.2, np.nan, RANDOM.random((6, 8)))
    dataset = xr.Dataset({"packed": (("y", "x"), values), "masked": (("y", "x"), values)})
    encoding = {
        "packed": {"dtype": "i2", "scale_factor": 0.001, "add_offset": 0.5, "_FillValue": -32767},
        "masked": {"dtype": "f4", "_FillValue": 1e20},
    }
    dataset.to_netcdf("a.nc", encoding=encoding)
    for name, expected in xr.load_dataset("a.nc").items():
        for version in 2, 3:
            copy(f"a.nc/{name}", f"v{version}.zarr/{name}", chunks=[4, 4], zarr_format=version)
            xr.testing.assert_identical(xr.open_zarr(f"v{version}.zarr")[name], expected)
        correlate(f"a.nc/{name}", "same.npy", [[1]])
        np.testing.assert_allclose(np.load("same.npy"), expected, rtol=1e-6)


def test_real_files():
    paths = sorted(Path(iris_sample_data.path).rglob("*.nc"))
    assert len(paths) > 10
    for path in paths:
        check_all(path)


main(globals())
