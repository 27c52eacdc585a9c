"""The filters of `stencil` equal SciPy's, and the trailing ones xarray's."""

import numpy as np
import xarray as xr
from harness import assert_same, main, run
from numpy.testing import assert_allclose
from scipy import ndimage

RANDOM = np.random.default_rng(1)
MODES = ["reflect", "mirror", "nearest", "wrap", "constant"]


def ours(values, name, options, mode="reflect", fill=2):
    np.save("in.npy", values)
    boundary = {"boundary": mode} | ({"fill": fill} if mode == "constant" else {})
    run("stencil", input="in.npy", output="out.npy", kernel={name: options}, **boundary)
    return np.load("out.npy")


def test_linear_filters_under_every_boundary():
    values, weights = RANDOM.random((9, 11, 24)), RANDOM.random((2, 3, 4)) - 0.5
    cases = [
        ("correlate", {"weights": weights.tolist()}, ndimage.correlate, [weights]),
        ("gaussian", {"sigma": [1, 0, 1.5], "order": [1, 1, 2]}, ndimage.gaussian_filter, [[1, 0, 1.5], [1, 1, 2]]),
        ("gaussian", {"sigma": 0.8, "order": [0, 3, 0]}, ndimage.gaussian_filter, [0.8, [0, 3, 0]]),
        ("mean", {"size": [4, 1, 20]}, ndimage.uniform_filter, [[4, 1, 20]]),
        ("sum", {"size": [2, 3, 17]}, ndimage.correlate, [np.ones((2, 3, 17))]),
        ("std", {"size": [3, 2, 4]}, ndimage.vectorized_filter, [np.std]),
        ("sobel", {"axis": 1}, ndimage.sobel, [1]),
        ("sobel", {}, ndimage.sobel, []),
        ("laplace", {}, ndimage.laplace, []),
    ]
    for mode in MODES:
        for name, options, theirs, arguments in cases:
            keywords = {"mode": mode} | ({"cval": 2} if mode == "constant" else {}) | (options if name == "std" else {})
            expected = theirs(values, *arguments, **keywords)
            assert_allclose(ours(values, name, options, mode), expected, atol=1e-12, err_msg=f"{name} {mode}")


def test_rank_filters_keep_their_type():
    """The windows are sized for each method: a fold in one level and in two, a network, and a histogram."""
    footprint = RANDOM.random((4, 5)) < 0.6
    cases = [
        ("min", {"size": [4, 21]}, ndimage.minimum_filter, {}),
        ("max", {"size": [18, 3]}, ndimage.maximum_filter, {}),
        ("max", {"footprint": footprint.astype(int).tolist()}, ndimage.maximum_filter, {"footprint": footprint}),
        ("median", {"size": [2, 3]}, ndimage.median_filter, {}),
        ("median", {"size": [9, 20]}, ndimage.median_filter, {}),
        ("percentile", {"q": 30, "size": 12}, ndimage.percentile_filter, {"percentile": 30, "size": 12}),
    ]
    for index, dtype in enumerate(["?", "u1", "i1", "u2", "i2", "i4", "u4", "f4", "f8"]):
        values = RANDOM.integers(0, 256, (21, 30 * np.dtype(dtype).itemsize), "u1").view(dtype)
        values = {"b": RANDOM.random((21, 30)) < 0.5, "f": RANDOM.random((21, 30)).astype(dtype)}.get(
            values.dtype.kind, values
        )
        for name, options, theirs, keywords in cases:
            mode = MODES[(index + len(name)) % 5]
            expected = theirs(values.astype("f8"), **(keywords or options), mode=mode, cval=1).astype(dtype)
            assert_same(ours(values, name, options, mode, 1), expected, (dtype, name, options, mode))


def test_a_window_too_large_for_a_network():
    values = RANDOM.random((3, 8))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, [(20, 20), (26, 26)], "wrap"), (41, 53))
    assert_same(ours(values, "median", {"size": [41, 53]}, "wrap"), np.median(windows, (2, 3)))


def test_rank_filters_are_exact_in_64_bits():
    for dtype in ("i8", "u8"):
        values = RANDOM.integers(0, 256, 8 * 200, "u1").view(dtype)
        values[:3] = np.iinfo(dtype).min, np.iinfo(dtype).max, 0x7FF0_0000_0000_0001
        for name, size, position in [("min", 19, 0), ("max", 3, 2), ("median", 5, 2)]:
            windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, size // 2, constant_values=7), size)
            assert_same(ours(values, name, {"size": size}, "constant", 7), np.sort(windows)[:, position], (dtype, name))


def test_trailing_windows_are_xarrays_rolling():
    values = xr.DataArray(RANDOM.random((60, 7)), dims=["time", "x"])
    values[20:26, 2] = values[40, 4] = np.nan
    for size in ([4, 1], [5, 2], [30, 1]):
        for name in ("mean", "sum", "std", "min", "max", "median"):
            for skipna in (False, True):
                windows = values.rolling(time=size[0], x=size[1], min_periods=1 if skipna else None)
                # Our `sum` makes up for what is missing, and xarray's does not.
                expected = windows.mean() * np.prod(size) if name == "sum" and skipna else getattr(windows, name)()
                found = ours(
                    values.values, name, {"size": size, "align": "trailing", "skipna": skipna}, "constant", "nan"
                )
                assert_allclose(found, expected, atol=1e-12, err_msg=f"{name} {size} {skipna}")


def test_skipna_counts_a_fill_value_that_is_a_number():
    values = RANDOM.random((12, 13))
    values[RANDOM.random(values.shape) < 0.3] = values[4:9, 4:9] = np.nan
    for name, reduce in {"mean": np.nanmean, "std": np.nanstd, "min": np.nanmin}.items():
        expected = ndimage.vectorized_filter(values, reduce, size=3, mode="constant", cval=2)
        assert_allclose(ours(values, name, {"size": 3, "skipna": True}, "constant"), expected, atol=1e-12, err_msg=name)


def test_a_small_deviation_of_large_values_survives_float32():
    values = (1000 + RANDOM.random((20, 20)) / 10).astype("f4")
    expected = ndimage.vectorized_filter(values.astype("f8"), np.std, size=5)
    assert_allclose(ours(values, "std", {"size": 5}), expected, rtol=5e-3)


main(globals())
