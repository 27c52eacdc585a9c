"""`reduce` on one array, against NumPy."""

import itertools
import json
import os

import numpy as np
import xarray as xr
import zarr
from harness import CASES, assert_refused, assert_same, attempt, main, run

STATISTICS = ["sum", "mean", "std", "var", "min", "max", "count", "first", "mode", "median", {"quantile": 0.9}]
DTYPES = ["?", "i1", "u1", ">i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f4", ">f8", "f8"]


def result_type(statistic, dtype):
    if statistic == "count" or (statistic == "sum" and dtype.kind != "f"):
        return np.dtype("i8")
    if statistic in ("min", "max", "first", "mode") or dtype.kind == "f":
        return dtype.newbyteorder("=")
    return np.dtype("f4" if dtype.itemsize <= 2 else "f8")


def take(statistic, values, skipna):
    present = values[values == values]
    if statistic == "count":
        return present.size
    values = present if skipna else values
    if statistic == "sum":
        return sum(values.tolist())
    if not values.size or (statistic != "first" and present.size < values.size):
        return np.nan
    if statistic == "first":
        return values[0]
    if statistic == "mode":
        distinct, counts = np.unique(values, return_counts=True)
        return distinct[counts.argmax()]
    if isinstance(statistic, dict):
        return np.quantile(values.astype("f8"), statistic["quantile"])
    return getattr(np, statistic)(values if statistic in ("min", "max") else values.astype("f8"))


def reference(values, statistic, window, edge="partial", groups=None, skipna=False):
    """One window at a time."""
    axes = []
    for axis, (length, side) in enumerate(zip(values.shape, window, strict=True)):
        if groups and axis in groups:
            axes.append([np.flatnonzero(np.array(groups[axis]) == label) for label in np.unique(groups[axis])])
        elif side == -1:
            axes.append([np.arange(length)])
        else:
            end = length - length % side if edge == "trim" else length
            axes.append([np.arange(start, min(start + side, end)) for start in range(0, end, side)])
    results = [take(statistic, values[np.ix_(*bins)].ravel(), skipna) for bins in itertools.product(*axes)]
    shape = [len(bins) for bins, side in zip(axes, window, strict=True) if side != -1]
    return np.array(results, result_type(statistic, values.dtype)).reshape(shape)


def assert_close(found, expected, context=None):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), (context, found.shape, found.dtype)
    if expected.dtype.kind != "f":
        return assert_same(found, expected, context)
    tolerance = max(2 * float(np.finfo(expected.dtype).eps), 1e-12)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance, err_msg=str(context))


def random_values(random, shape, dtype):
    if dtype.kind == "f":
        values = random.integers(-20, 20, shape) / 3
        values[random.random(shape) < random.choice([0, 0.02, 0.7])] = np.nan
        return values.astype(dtype)
    if dtype.kind == "b":
        return random.random(shape) < 0.5
    # Near the ends of the type, or past what float64 holds, but with sums that fit int64.
    least, most = max(np.iinfo(dtype).min, -(2**54) - 1), min(np.iinfo(dtype).max, 2**54 + 1)
    return random.choice(np.array([least, most, most - 1, most - 2, 1], dtype), shape)


def save(random, values):
    if random.random() < 0.4:
        np.save("in.npy", np.asfortranarray(values) if random.random() < 0.3 else values)
        return "in.npy"
    chunks = tuple(int(side) for side in random.integers(2, 7, values.ndim))
    zarr.create_array("in.zarr", data=values, chunks=chunks, overwrite=True)
    return "in.zarr"


def write_scheme(scheme):
    with open("scheme.json", "w") as file:
        json.dump({"kind": "reduce", "scheme": scheme}, file)
    return ["--scheme", "scheme.json"]


def random_scheme(random, shape, grain, streams):
    """Small boxes, which the search would never choose for so small an array."""

    def box(grain):
        return [int(side * random.integers(1, 5)) for side in grain]

    ones, buffers = [1] * len(shape), int(random.integers(1, 3))
    if 0 in shape or (streams and random.random() < 0.7):
        return {"stream": {"tile": box(ones), "slab": box(ones), "buffers": buffers}}
    blocks = [box([2] * len(shape)) for _ in range(random.integers(2))] + [box(grain)]
    return {"passes": [{"block": block, "buffers": buffers} for block in blocks]}


def test_seeded_cases_equal_numpy():
    random = np.random.default_rng(16)
    for case in range(4 * CASES):
        statistic, dtype = STATISTICS[case % len(STATISTICS)], np.dtype(random.choice(DTYPES))
        shape = [int(side) for side in random.integers(1, 8, random.integers(1, 4))]
        window = [int(random.choice([-1, 1, 1, 2, 2, 3, 9])) for _ in shape]
        fields = {"window": window, "edge": random.choice(["partial", "partial", "trim"]), "skipna": case % 2 == 0}
        grain = [length if side == -1 else side for length, side in zip(shape, window, strict=True)]
        if random.random() < 0.3:
            axis = int(random.integers(len(shape)))
            window[axis], grain[axis] = 1, shape[axis]
            fields["groups"] = {axis: random.integers(-1, 3, shape[axis]).tolist()}
        values = random_values(random, shape, dtype)
        expected, flags = reference(values, statistic, **fields), []
        if case % 3 and expected.size:
            streams = statistic not in STATISTICS[-3:]
            flags = write_scheme(random_scheme(random, shape, grain, streams))
        run("reduce", *flags, input=save(random, values), output="out.npy", statistic=statistic, **fields)
        assert_close(np.load("out.npy"), expected, (case, statistic, dtype, shape, fields))


def test_long_rows_on_several_threads():
    random = np.random.default_rng(2)
    values = random_values(random, (5, 6, 5003), np.dtype("f4"))
    np.save("in.npy", values)
    labels = {2: (np.arange(5003) // 7 % 40).tolist()}
    windows = [{"window": [2, -1, 700]}, {"window": [-1, -1, 3]}, {"window": [-1, 4, 1], "groups": labels}]
    for statistic, fields in itertools.product(["mean", "var", "first", "median"], windows):
        run("reduce", input="in.npy", output="out.zarr", statistic=statistic, skipna=True, **fields)
        assert_close(zarr.open_array("out.zarr")[...], reference(values, statistic, skipna=True, **fields), statistic)


def test_empty_arrays():
    values = np.zeros((0, 3), "f4")
    np.save("in.npy", values)
    for statistic, window in itertools.product(["sum", "mean", "count", "median"], [[-1, 1], [2, 2], [1, -1]]):
        run("reduce", input="in.npy", output="out.npy", statistic=statistic, window=window)
        assert_close(np.load("out.npy"), reference(values, statistic, window), (statistic, window))


def test_a_variance_of_1_about_a_mean_of_1e8():
    values = 1e8 + np.random.default_rng(3).standard_normal((3000, 50))
    np.save("in.npy", values)
    for window, axis in [([-1, 1], 0), ([1, -1], 1), ([-1, -1], None)]:
        run("reduce", input="in.npy", output="out.npy", statistic="var", window=window)
        np.testing.assert_allclose(np.load("out.npy"), values.var(axis), rtol=1e-7)


def test_a_sum_past_int64_stops_the_run():
    np.save("in.npy", np.full(3, 2**62 + 1))
    fields = {"input": "in.npy", "output": "out.npy", "statistic": "sum", "window": -1}
    assert_refused("a sum does not fit int64", "reduce", **fields)
    assert not os.path.exists("out.npy")
    run("reduce", dtype="uint64", **fields)
    assert_same(np.load("out.npy"), np.array(3 * (2**62 + 1), "u8"))


def test_packed_values_are_decoded():
    values = np.random.default_rng(4).normal(280, 9, (8, 5))
    values[:4, 0] = values[5, 1] = np.nan
    encoding = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32767}
    xr.Dataset({"t": (("time", "x"), values, {"units": "K"})}).to_zarr("in.zarr", encoding={"t": encoding})
    decoded = xr.open_zarr("in.zarr").t.values.astype("f4")
    for statistic in ["mean", "max", "count"]:
        run("reduce", input="in.zarr/t", output="out.zarr", statistic=statistic, window={"time": 4}, skipna=True)
        found = zarr.open_array("out.zarr")
        assert_close(found[...], reference(decoded, statistic, [4, 1], skipna=True), statistic)
        assert "scale_factor" not in found.attrs and ("units" in found.attrs) == (statistic != "count")


def test_labels_from_a_file():
    values, labels = np.arange(12.0).reshape(6, 2), [3, 1, 3, 1, 1, 9]
    np.save("in.npy", values)
    fields = {"input": "in.npy", "output": "out.npy", "statistic": "sum", "groups": {0: "labels.npy"}}
    for dtype in ["u1", ">i4", "f8"]:
        np.save("labels.npy", np.array(labels, dtype))
        run("reduce", **fields)
        assert_same(np.load("out.npy"), reference(values, "sum", [1, 1], groups={0: labels}))
    for bad, cause in [(labels[1:], "needs 6 labels, not 5"), ([0.5] * 6, "0.5"), ([np.nan] * 6, "NaN")]:
        np.save("labels.npy", bad)
        assert_refused(cause, "reduce", **fields)


def test_a_window_past_the_cap_names_the_cap_that_would_do():
    np.save("in.npy", np.arange(3_000_001, dtype="f4"))
    fields = {"input": "in.npy", "output": "out.npy", "statistic": "median", "window": -1}
    ending = attempt("reduce", memory="20 MiB", **fields)
    assert ending.returncode == 1 and not os.path.exists("out.npy")
    run("reduce", memory=json.loads(ending.stdout)["reasons"][0]["need"], **fields)
    assert np.load("out.npy") == 1_500_000


def test_the_output_never_replaces_the_labels():
    np.save("in.npy", np.ones(4))
    np.save("labels.npy", np.array([0, 0, 1, 1]))
    fields = {"input": "in.npy", "groups": {"0": "labels.npy"}, "statistic": "sum"}
    assert_refused("this is an input", "reduce", output="labels.npy", **fields)


if __name__ == "__main__":
    main(globals())
