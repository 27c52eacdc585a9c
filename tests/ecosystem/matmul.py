"""Matrices from NumPy and zarr-python go in, they read what comes out, and the values are NumPy's.

Run it in an empty folder, with the binary's path in OUTCORE.
"""

import itertools
import json
import os
import subprocess

import numpy as np
import xarray
import zarr
from numpy.testing import assert_allclose, assert_array_equal

RANDOM = np.random.default_rng(1)
CASES = int(os.environ.get("OUTCORE_CASES", 40))
TYPES = ["?", "i1", "u1", "<i2", ">u2", ">i4", "<u4", "<i8", "<u8", "<f2", ">f2", "<f4", ">f8"]


def whole(shape, dtype="f8"):
    """Small whole numbers, whose sums are exact in any order."""
    return RANDOM.integers(-4, 5, shape).astype(dtype)


def run(left, right, output, scheme=None, **fields):
    problem = {
        "kind": "matmul",
        "left": left,
        "right": right,
        "output": output,
        "memory": "48 MiB",
        **fields,
    }
    command = [os.environ["OUTCORE"], "run", "-", "--force"]
    if scheme:
        with open("scheme.json", "w") as file:
            json.dump({"kind": "matmul", "scheme": scheme}, file)
        command += ["--scheme", "scheme.json"]
    subprocess.run(
        command,
        input=json.dumps(problem),
        text=True,
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return zarr.open_array(output)[...] if output.endswith(".zarr") else np.load(output)


def through_npy(left, right, output="out.npy", **fields):
    np.save("left.npy", left)
    np.save("right.npy", right)
    return run("left.npy", "right.npy", output, **fields)


def store(path, values, chunks, **options):
    zarr.create_array(path, data=values, chunks=chunks, overwrite=True, **options)
    return path


def test_every_shape():
    shapes = [
        (300, 300, 300),
        (20_000, 40, 7),
        (7, 40, 20_000),
        (900, 3, 1100),
        (5, 300_000, 6),
        (1, 1, 1),
    ]
    empty = [(6, 0, 5), (0, 4, 5), (6, 4, 0), (0, 0, 0)]
    for (rows, inner, columns), output in itertools.product(shapes + empty, ["out.npy", "out.zarr"]):
        left, right = whole((rows, inner)), whole((inner, columns))
        assert_array_equal(through_npy(left, right, output), left @ right, strict=True)


def test_every_pair_of_types_and_orders():
    scheme = {
        "block": {"rows": 20, "inner": 9, "columns": 16},
        "order": ["inner", "rows", "columns"],
        "buffers": 2,
    }
    for types in itertools.product(["<f4", ">f4", "<f8", ">f8"], repeat=2):
        left = np.array(whole((37, 29), types[0]), order=RANDOM.choice(["C", "F"]))
        right = np.array(whole((29, 41), types[1]), order=RANDOM.choice(["C", "F"]))
        assert_array_equal(through_npy(left, right, scheme=scheme), left @ right, strict=True)


def test_rounding_and_special_values():
    for dtype, tolerance in [("f4", 1e-5), ("f8", 1e-13)]:
        left, right = RANDOM.random((130, 700), dtype), RANDOM.random((700, 90), dtype)
        left[3, 5], left[9, 600], right[600, 2] = np.nan, np.inf, 0
        with np.errstate(invalid="ignore"):
            assert_allclose(through_npy(left, right), left @ right, rtol=tolerance)


def test_zarr_in_and_out():
    left, right = whole((130, 70), "f4"), whole((70, 95))
    for version, compressors in itertools.product([2, 3], ["auto", None]):
        options = {"zarr_format": version, "compressors": compressors}
        operands = (
            store("left.zarr", left, (33, 16), **options),
            store("right.zarr", right, (25, 40), **options),
        )
        assert_array_equal(run(*operands, "out.npy"), left @ right, strict=True)
        assert_array_equal(run(*operands, "out.zarr"), left @ right, strict=True)
        written = zarr.open_array("out.zarr")
        assert (written.metadata.zarr_format, written.chunks) == (version, (33, 40))
        assert_array_equal(run(*operands, "out.zarr", chunks=[7, 50]), left @ right, strict=True)
        assert zarr.open_array("out.zarr").chunks == (7, 50)


def test_shards_missing_chunks_and_one_of_each_format():
    left, right = whole((64, 48)), whole((48, 20))
    left[:16] = 2
    store("left.zarr", left, (8, 8), shards=(32, 16), fill_value=2)
    np.save("right.npy", right)
    assert_array_equal(run("left.zarr", "right.npy", "out.zarr"), left @ right, strict=True)


def test_one_file_as_both_operands():
    values = whole((150, 150))
    np.save("both.npy", values)
    for path in ["both.npy", store("both.zarr", values, (40, 64))]:
        assert_array_equal(run(path, path, "out.npy"), values @ values, strict=True)


def output_type(left, right, precision=None):
    if precision or any(dtype.itemsize > 2 and dtype.str[1:] != "f4" for dtype in (left, right)):
        return "f8"
    return "f2" if left.str[1:] == right.str[1:] == "f2" else "f4"


def random_operand(stem, shape):
    """Its values, and its path."""
    dtype = np.dtype(RANDOM.choice(TYPES))
    values = RANDOM.integers(0 if dtype.kind == "u" else -4, 5, shape).astype(dtype, order=RANDOM.choice(["C", "F"]))
    if RANDOM.random() < 0.5:
        return values, store(f"{stem}.zarr", values, tuple(RANDOM.integers(4, 20, len(shape)).tolist()))
    np.save(f"{stem}.npy", values)
    return values, f"{stem}.npy"


def random_output(rank):
    """Its fields, and a side that holds whole chunks."""
    if RANDOM.random() < 0.5:
        return {"output": "out.npy"}, int(RANDOM.integers(5, 40))
    return {"output": "out.zarr", "chunks": [4, 6][:rank]}, 12 * int(RANDOM.integers(1, 4))


def test_transposes_vectors_and_types():
    for case in range(2 * CASES):
        rows, inner, columns = (int(RANDOM.integers(1, 40)) * (RANDOM.random() > 0.05) for _ in range(3))
        transpose = [None, "left", "right", "both"][case % 4]
        left_step, right_step = (-1 if transpose in (side, "both") else 1 for side in ("left", "right"))
        left, left_path = random_operand("left", (rows, inner)[::left_step] if RANDOM.random() < 0.7 else (inner,))
        right, right_path = random_operand(
            "right", (inner, columns)[::right_step] if RANDOM.random() < 0.7 else (inner,)
        )
        fields, side = random_output(left.ndim + right.ndim - 2)
        fields |= {"transpose": transpose, "precision": RANDOM.choice([None, None, "float64"])}
        block = {"rows": side, "inner": int(RANDOM.integers(4, 20)), "columns": side}
        order = RANDOM.permutation(list(block)).tolist()
        scheme = {"block": block, "order": order, "buffers": int(RANDOM.integers(1, 3))} if case % 3 else None

        product = (left.T if left_step < 0 else left).astype("f8") @ (right.T if right_step < 0 else right).astype("f8")
        expected = product.astype(output_type(left.dtype, right.dtype, fields["precision"]))
        found = run(left_path, right_path, scheme=scheme, **fields)
        assert_array_equal(found, expected, f"{left.shape} {right.shape} {fields} {scheme}", strict=True)


def test_symmetric_products():
    for case in range(CASES):
        shape = [int(RANDOM.integers(1, 70)) * (RANDOM.random() > 0.05) for _ in range(2 if case % 7 else 1)]
        values, path = random_operand("x", shape)
        fields, side = random_output(2 * values.ndim - 2)
        fields["transpose"] = ["left", "right"][case % 2]
        block = {"rows": side, "inner": int(RANDOM.integers(8, 80)), "columns": side}
        buffers = int(RANDOM.integers(1, 3))
        scheme = {"block": block, "order": ["rows", "columns", "inner"], "buffers": buffers, "symmetric": case % 5 > 0}

        x = values.astype("f8")
        expected = (x @ x.T if case % 2 else x.T @ x).astype(output_type(values.dtype, values.dtype))
        found = run(path, [None, path, f"./{path}"][case % 3], scheme=scheme, **fields)
        assert_array_equal(found, expected, f"{shape} {fields} {scheme}", strict=True)


def test_precision_keeps_long_sums_exact():
    values = RANDOM.integers(-128, 128, (30_000, 140), "i1")
    np.save("x.npy", values)
    exact = values.T.astype("f8") @ values.astype("f8")
    assert_array_equal(run("x.npy", None, "out.npy", transpose="left", precision="float64"), exact, strict=True)
    assert_allclose(run("x.npy", None, "out.npy", transpose="left"), exact, rtol=1e-6)


def test_packed_operands_are_decoded_as_by_xarray():
    values = 280 + RANDOM.random((30, 20))
    values[4, 7] = np.nan
    weights = whole(20, "f4")
    np.save("weights.npy", weights)
    packed = {"scale_factor": 0.001, "add_offset": 280.0, "_FillValue": -999}
    for encoding in [{"dtype": "i2", **packed}, {"dtype": "f4", **packed}, {"dtype": "f4", "_FillValue": -999}]:
        xarray.Dataset({"t": (("time", "site"), values)}).to_zarr("set.zarr", mode="w", encoding={"t": encoding})
        decoded = xarray.open_zarr("set.zarr", chunks=None).t.values.astype("f8")
        found = run("set.zarr/t", "weights.npy", "out.npy")
        assert found.dtype == "f4" and np.isnan(found).sum() == 1
        assert_allclose(found, decoded @ weights, atol=0.01)
        stored = zarr.open_array("set.zarr/t")[...].astype("f8")
        assert_allclose(run("set.zarr/t", "weights.npy", "out.npy", raw=True), stored @ weights, atol=0.01)


for name, test in list(globals().items()):
    if name.startswith("test_"):
        test()
