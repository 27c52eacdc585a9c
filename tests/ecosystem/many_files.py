"""Files joined and stacked, against xarray and NumPy."""

import os
import resource

import h5py
import numpy as np
import tifffile
import xarray as xr
import zarr
from harness import assert_refused, assert_same, copy, main, notes, read

RANDOM = np.random.default_rng(0)
JOINED = {"files": "m*.nc", "along": "time"}


def month(number, days, units=None, calendar="standard"):
    """A file that counts time from its own first day."""
    time = {"units": units or f"days since 2000-{number:02}-01", "calendar": calendar, "bounds": "bounds"}
    return xr.Dataset(
        {
            "t2m": (("time", "lat"), RANDOM.random((days, 5)), {"units": "K"}),
            "bounds": (("time", "ends"), np.arange(days)[:, None] + [0, 1]),
        },
        {"time": ("time", np.arange(days, dtype="i2"), time), "lat": np.arange(5.0)},
    )


def save(*months, encodings=()):
    for index, dataset in enumerate(months):
        encoding = {"t2m": encodings[index]} if encodings else None
        dataset.to_netcdf(f"m{index + 1}.nc", encoding=encoding, unlimited_dims=["time"])


def check(count, names=("t2m", "time", "bounds")):
    """Returns the notes, once xarray decodes the joined variables as it does the files."""
    said = "".join(notes(copy(JOINED | {"variable": name}, f"out.zarr/{name}", chunks={"time": 7})) for name in names)
    parts = [xr.load_dataset(f"m{index + 1}.nc") for index in range(count)]
    expected = xr.concat(parts, "time", data_vars="minimal").drop_vars("lat")
    xr.testing.assert_identical(xr.open_zarr("out.zarr"), expected)
    return said


def refused(cause, files=JOINED):
    for part in cause, "m1.nc", "m2.nc":
        assert_refused(part, "rechunk", input=files | {"variable": "t2m"}, output="out.npy")


def test_months_that_end_within_a_chunk():
    packed = {"dtype": "i2", "scale_factor": 0.001, "_FillValue": -1, "chunksizes": (8, 2), "zlib": True}
    save(*(month(number, 28 + number % 2) for number in range(1, 13)), encodings=[packed] * 12)
    check(12)
    assert zarr.open_array("out.zarr/t2m").dtype == "i2"


def test_times_in_other_units_and_calendars():
    for calendar in "standard", "noleap", "360_day":
        units = ["days since 1999-12-30", "hours since 2000-03-01 06:00", "seconds since 2100-01-01"]
        save(*(month(1, 3, text, calendar) for text in units))
        assert "seconds since 1999-12-30" in check(3)


def test_files_that_are_packed_differently():
    months = [month(number, 9) for number in (1, 2, 3)]
    for dataset in months:
        dataset["t2m"][3, 2] = np.nan
    for real in np.float32, np.float64:
        packings = [
            {"dtype": "i2", "scale_factor": real(0.001 / n), "add_offset": real(n), "_FillValue": -n} for n in (1, 2)
        ]
        save(*months, encodings=[*packings, {"dtype": "f4", "_FillValue": -999}])
        assert "decoded" in check(3)
        assert zarr.open_array("out.zarr/t2m").dtype == real


def test_what_cannot_be_reconciled_names_two_files():
    first, second = month(1, 4), month(2, 4)
    others = {
        "does not rise": month(1, 4, "days since 2000-01-04"),
        "calendar": month(2, 4, calendar="noleap"),
        "months since": month(2, 4, "months since 2000-02-01"),
        "degC": second.assign(t2m=second.t2m.assign_attrs(units="degC")),
        "shape": second.isel(lat=slice(4)),
        "`lat`": second.isel(lat=slice(None, None, -1)),
        "dimensions": second.transpose("lat", ...),
        "has no `t2m`": second.drop_vars("t2m"),
    }
    for cause, other in others.items():
        save(first, other)
        refused(cause)
    save(first, second)
    refused("does not rise", {"files": ["m2.nc", "m1.nc"], "along": "time"})
    assert_refused("time, lat", "rechunk", input=JOINED | {"along": "z", "variable": "t2m"}, output="out.npy")
    assert_refused("no file matches", "rechunk", input={"files": "*.tif", "stack": "z"}, output="out.npy")


def test_any_format_along_any_axis():
    parts = [RANDOM.integers(0, 99, (6, length, 20)).astype("u2") for length in (3, 17, 0, 1, 8)]
    np.save("0.npy", np.asfortranarray(parts[0].astype("u1")))
    tifffile.imwrite("1.tif", parts[1], compression="lzw", rowsperstrip=5, byteorder=">")
    np.save("2.npy", parts[2])
    zarr.create_array("3.zarr", data=parts[3], chunks=(4, 1, 7))
    with h5py.File("4.h5", "w") as file:
        file.create_dataset("a", data=parts[4], chunks=(4, 3, 7), compression="gzip")
    files = ["0.npy", "1.tif", "2.npy", "3.zarr", "4.h5/a"]
    assert_same(read({"files": files, "along": 1}), np.concatenate(parts, 1))
    for number, plane in enumerate(parts[1]):
        plane.tofile(f"z{number}.bin")
    assert_same(read({"files": "z*.bin", "stack": "z", "shape": [17, 20], "dtype": "<u2"}), parts[1])


def test_a_stack_of_more_files_than_may_be_open():
    values = RANDOM.integers(0, 999, (300, 12, 10)).astype("u2")
    os.mkdir("planes")
    for number, plane in enumerate(values):
        tifffile.imwrite(f"planes/z{number}.tif", plane, compression="lzw" if number % 7 else None)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, limits[1]))
    copy({"files": "planes/*.tif", "stack": "z"}, "out.zarr", chunks={"z": 64, "y": 8, "x": 8})
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    found = zarr.open_array("out.zarr")
    assert found.metadata.dimension_names == ("z", "y", "x")
    assert_same(found[...], values)


def test_strings_and_groups_in_any_format():
    parts = [month(number, 3).assign_coords(site=np.array(["Zürich", ""], object)) for number in (1, 2, 3)]
    for number, part in enumerate(parts):
        part["label"] = (
            ("site", "time"),
            np.array([[f"{site}{number}" * day for day in range(3)] for site in "aé"], object),
        )
    trees = [xr.DataTree.from_dict({"model": part.assign_attrs(run=number)}) for number, part in enumerate(parts)]
    trees[0].to_netcdf("m1.nc")
    for version in 2, 3:
        trees[version - 1].to_zarr(
            f"m{version}.zarr", zarr_format=version, encoding={"/model": {"label": {"chunks": (1, 2)}}}
        )
    copy({"files": "m?.*", "along": "time"}, "out.zarr")
    expected = xr.concat([xr.decode_cf(part) for part in parts], "time", data_vars="minimal").assign_attrs(run=0)
    xr.testing.assert_identical(xr.open_zarr("out.zarr", group="model"), expected)

    for other, cause in (parts[1].isel(site=[1, 0]), "`site`"), (parts[1].assign(tp=parts[1].t2m), "m1.nc has no `tp`"):
        save(parts[0], other)
        assert_refused(cause, "rechunk", input=JOINED, output="no.zarr")


def test_no_joined_file_is_ever_replaced():
    for number in range(3):
        np.save(f"{number}.npy", np.zeros(4))
    assert_refused("this is an input", "rechunk", input={"files": "?.npy", "along": 0}, output="2.npy")


def test_a_scalar_becomes_the_coordinate_of_a_stack():
    days = [month(number, 1).drop_vars("bounds").isel(time=0) for number in (1, 2, 3)]
    for number, day in enumerate(days):
        day.to_zarr(f"{number}.zarr", zarr_format=2 + number % 2)
    for name in "t2m", "time":
        copy({"files": "?.zarr", "stack": "time", "variable": name}, f"out.zarr/{name}", chunks={"time": 2})
    expected = xr.concat([xr.decode_cf(day) for day in days], "time").drop_vars("lat")
    xr.testing.assert_equal(xr.open_zarr("out.zarr"), expected)


main(globals())
