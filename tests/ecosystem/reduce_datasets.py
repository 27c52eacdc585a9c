"""`reduce` on whole datasets, against xarray."""

import numpy as np
import pandas as pd
import xarray as xr
from harness import assert_refused, main, notes, run


def hourly():
    time, random = pd.date_range("2001-01-30", periods=24 * 34 + 5, freq="h"), np.random.default_rng(1)
    t2m = random.normal(280, 9, (time.size, 4, 6)).astype("f4")
    t2m[:30, 0, 0] = np.nan
    variables = {
        "t2m": (("time", "lat", "lon"), t2m, {"units": "K"}),
        "rain": (("lat", "time"), random.random((4, time.size))),
        "land": (("lat", "lon"), random.integers(0, 2, (4, 6)).astype("i4")),
    }
    coordinates = {"time": time, "lat": np.arange(4, dtype="i2"), "lon": np.linspace(0, 5, 6, dtype="f4")}
    return xr.Dataset(variables, coordinates | {"lead": ("time", np.arange(time.size) % 6)}, {"title": "hourly"})


def reduced(source, **fields):
    result = run("reduce", input=source, output="out.zarr", skipna=True, **fields)
    return xr.open_zarr("out.zarr").load(), notes(result)


def assert_close(found, expected):
    xr.testing.assert_allclose(found, expected, rtol=1e-6)
    assert found.dtypes == expected.dtypes


def test_daily_means_equal_coarsen():
    hourly().to_zarr("in.zarr", encoding={"t2m": {"chunks": (24, 4, 6)}})
    hourly().to_netcdf("in.nc")
    for source in ["in.zarr", "in.nc"]:
        found, _ = reduced(source, window={"time": 24}, edge="trim", statistic="mean")
        assert_close(found, hourly().coarsen(time=24, boundary="trim").mean())
        assert found.attrs == {"title": "hourly"} and found.t2m.attrs == {"units": "K"}
    found, _ = reduced("in.zarr", window={"time": 24, "lat": 2}, statistic="max")
    expected = hourly().coarsen(lat=2).max().coarsen(time=24, boundary="pad").max()
    assert_close(found, expected)


def test_monthly_means_equal_groupby():
    dataset = hourly()
    months = dataset.time.dt.month.values
    dataset.to_zarr("in.zarr")
    np.save("months.npy", months)
    expected = dataset.drop_vars("land").groupby("time.month").mean().rename(month="time").assign(land=dataset.land)
    for labels in [months.tolist(), "months.npy"]:
        found, said = reduced("in.zarr", groups={"time": labels}, statistic="mean")
        assert_close(found, expected.assign(rain=expected.rain.transpose("lat", "time")))
        assert "`lead`" in said
    assert_refused(
        "labels, not 2", "reduce", input="in.zarr", output="out.zarr", groups={"time": [1, 2]}, statistic="sum"
    )


def test_a_whole_dimension_is_dropped():
    hourly().to_zarr("in.zarr")
    found, _ = reduced("in.zarr", window={"time": -1}, statistic="median", chunks={"time": 1, "lat": 2})
    assert_close(found, hourly().drop_vars("land").median("time").assign(land=hourly().land))


def test_what_no_longer_fits_is_left_out():
    dataset = hourly().isel(time=slice(48))
    dataset["remark"] = "time", np.array(["fine"] * 48, object)
    dataset["time_bounds"] = ("time", "side"), np.stack([dataset.time, dataset.time], 1)
    dataset.time.attrs["bounds"] = "time_bounds"
    dataset.to_netcdf("in.nc")
    found, said = reduced("in.nc", window={"time": 24}, statistic="sum", variables=["t2m"])
    assert set(found.data_vars) == {"t2m", "land"} and "bounds" not in found.time.attrs
    assert all(f"`{name}`" in said for name in ["rain", "remark", "time_bounds"])
    assert_refused("by dimension name", "reduce", input="in.nc", output="out.zarr", window=[2, 1, 1], statistic="sum")


if __name__ == "__main__":
    main(globals())
