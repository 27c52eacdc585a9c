"""The kinds that run, against NumPy, SciPy and xarray."""

import numpy as np
import tifffile
import xarray as xr
from scipy import ndimage

import outcore


def test_maps_become_series(weather):
    weather.to_zarr("maps.zarr", encoding={"t2m": {"chunks": (1, 6, 8)}}, zarr_format=2)
    series = outcore.rechunk("maps.zarr", "series.zarr", chunks={"time": -1, "lat": 3, "lon": 2}, memory="2GiB").open()
    xr.testing.assert_identical(series, weather)
    assert series.t2m.encoding["chunks"] == (96, 3, 2)


def test_a_median_of_a_tiff(rng):
    cells = rng.integers(0, 4000, (5, 30, 40), "uint16")
    tifffile.imwrite("cells.tif", cells)
    clean = outcore.stencil("cells.tif", "clean.zarr", kernel={"median": {"size": 3}}).open()
    np.testing.assert_array_equal(clean[:], ndimage.median_filter(cells, 3), strict=True)


def test_a_mapping_is_a_stencils_fields(rng):
    u, v = rng.random((2, 20, 30))
    np.save("v.npy", v)
    speed = outcore.stencil({"u": u, "v": "v.npy"}, "speed.npy", kernel={"formula": "sqrt(u * u + v * v)"}).open()
    np.testing.assert_allclose(speed, np.hypot(u, v))


def test_a_mapping_of_files_is_one_input():
    for day in range(3):
        np.save(f"day{day}.npy", np.full(2, day))
    doubled = outcore.stencil({"files": "day*.npy", "stack": "day"}, "out.npy", kernel={"formula": "2 * x"}).open()
    assert doubled.tolist() == [[0, 0], [2, 2], [4, 4]]


def test_weights_and_a_fill_may_be_numpys(rng):
    values, weights = rng.random((20, 30)), rng.random((3, 3))
    result = outcore.stencil(values, "out.npy", kernel={"weights": weights}, boundary="constant", fill=np.nan)
    np.testing.assert_allclose(result.open(), ndimage.correlate(values, weights, mode="constant", cval=np.nan))


def test_monthly_means(weather):
    monthly = outcore.reduce(weather, "monthly.zarr", groups={"time": weather.time.dt.month}, statistic="mean").open()
    expected = weather.t2m.groupby("time.month").mean().rename(month="time")
    xr.testing.assert_allclose(monthly.t2m, expected)


def test_a_gram_matrix(rng):
    x = rng.random((50, 7))
    np.save("x.npy", x)
    np.testing.assert_allclose(outcore.matmul("x.npy", "x.npy", "gram.npy", transpose="left").open(), x.T @ x)


def test_two_arrays_of_one_shape_are_not_taken_for_one(rng):
    x, y = rng.random((2, 50, 7))
    np.testing.assert_allclose(outcore.matmul(x, y, "product.npy", transpose="left").open(), x.T @ y)
