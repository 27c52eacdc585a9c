"""Every array kind writes the encoding that is asked for, and zarr-python, tensorstore and xarray read it."""

import itertools
import json
import random
from pathlib import Path

import numpy as np
import tensorstore as ts
import xarray as xr
import zarr
from harness import CASES, assert_refused, assert_same, copy, correlate, main, notes, read, run
from numpy.testing import assert_allclose, assert_array_equal

NUMBERS = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def assert_all_read(path, expected, context=None):
    array = zarr.open_array(path)
    driver = "zarr3" if array.metadata.zarr_format == 3 else "zarr"
    theirs = ts.open({"driver": driver, "kvstore": {"driver": "file", "path": path}}).result()
    for found in array[...], theirs.read().result(), read(path):
        assert_same(np.asarray(found), expected, context)
    return array


def chunk_files(path):
    return [file for file in Path(path).rglob("*") if file.is_file() and file.name[0] not in ".z"]


def save(values):
    np.save("in.npy", values)
    return "in.npy"


def test_any_mix_of_chunks_shards_compressor_and_version():
    blosc = {"blosc": {"cname": "zstd", "clevel": 1, "shuffle": "bitshuffle"}}
    compressors = ["none", "zstd", "gzip", "blosc", {"zstd": {"level": -3, "checksum": True}}, blosc]
    for seed in range(CASES // 2):
        rng = random.Random(seed)
        shape = [rng.randint(1, 12) for _ in range(rng.randint(1, 3))]
        values = np.random.default_rng(seed).integers(0, 9, shape).astype(rng.choice(NUMBERS))
        values[: shape[0] // 2] = 0
        zarr.create_array("in.zarr", data=values, zarr_format=rng.choice([2, 3]), overwrite=True)
        chunks = [rng.randint(1, 5) for _ in shape]
        fields = {"chunks": chunks, "compressor": rng.choice(compressors), "zarr_format": rng.choice([2, 3, 3])}
        if fields["zarr_format"] == 3:
            fields["shards"] = rng.choice([None, [rng.choice([-1, side, 3 * side]) for side in chunks]])
        if rng.random() < 0.5:
            fields["dtype"] = np.dtype(rng.choice(NUMBERS)).name
        copy(rng.choice(["in.zarr", save(values)]), "out.zarr", **fields)
        array = assert_all_read("out.zarr", values.astype(fields.get("dtype", values.dtype)), (seed, fields))
        assert (array.chunks, array.metadata.zarr_format) == (tuple(chunks), fields["zarr_format"])
        assert (array.shards is None) == (fields.get("shards") is None)
        assert len(array.compressors) == (fields["compressor"] != "none")


def test_a_compressor_takes_the_options_of_numcodecs():
    save(np.arange(9.0))
    wanted = {
        "zstd": {"level": 7, "checksum": True},
        "gzip": {"level": 4},
        "blosc": {"cname": "lz4hc", "clevel": 2, "shuffle": 2, "blocksize": 256},
    }
    for name, options in wanted.items():
        copy("in.npy", "out.zarr", compressor={name: options}, zarr_format=2)
        assert zarr.open_array("out.zarr").compressors[0].get_config().items() >= ({"id": name} | options).items()
        copy("out.zarr", "three.zarr", zarr_format=3)
        codec = json.loads(Path("three.zarr/zarr.json").read_text())["codecs"][1]
        spelled = {"shuffle": "bitshuffle", "typesize": 8} if name == "blosc" else {}
        assert codec == {"name": name, "configuration": options | spelled}


def test_codecs_that_zarr_3_lacks_become_their_kin():
    values = np.arange(50.0)
    for compressor in "zlib", "lz4", "fletcher32":
        zarr.create_array("in.zarr", data=values, compressors={"id": compressor}, zarr_format=2, overwrite=True)
        copy("in.zarr", "out.zarr", shards=[-1])
        assert_all_read("out.zarr", values)


def test_every_kind_writes_shards_larger_than_its_memory():
    values = np.random.default_rng(0).integers(1, 50, (2600, 2600)).astype("f4")
    np.save("column.npy", values[:, :1])
    np.save("row.npy", values[:1])
    encoding = {"chunks": [128, 128], "shards": -1, "dtype": "float64", "memory": "40 MiB", "output": "out.zarr"}
    jobs = [
        ("rechunk", {"input": save(values), "axes": [1, 0]}, values.T),
        ("stencil", {"input": "in.npy", "kernel": {"weights": [[2]]}, "compressor": "blosc"}, 2 * values),
        ("matmul", {"left": "column.npy", "right": "row.npy"}, values[:, :1] @ values[:1]),
    ]
    for kind, fields, expected in jobs:
        result = run(kind, **fields, **encoding)
        assert result["measured"]["peak_memory_bytes"] <= 40 << 20
        assert "compressor" in fields or result["measured"]["bytes_written"] == result["metrics"]["bytes_written"]
        assert_all_read("out.zarr", expected.astype("f8"))
        assert len(chunk_files("out.zarr")) == 1


def test_sides_and_axes_by_name():
    values = np.arange(7 * 10 * 12, dtype="u2").reshape(7, 10, 12)
    zarr.create_array("in.zarr", data=values, chunks=(1, 5, 4), shards=(2, 10, 8), dimension_names=list("zyx"))
    result = copy("in.zarr", "out.zarr", axes=["x", "z", 1], chunks={"z": -1, "y": 3}, shards={"y": -1})
    array = assert_all_read("out.zarr", values.transpose(2, 0, 1))
    assert (array.metadata.dimension_names, array.chunks, array.shards) == (("x", "z", "y"), (4, 7, 3), (8, 7, 12))
    assert not notes(result)
    correlate("in.zarr", "cubes.zarr", [[[1]]], chunks=4, shards=8)
    assert assert_all_read("cubes.zarr", values.astype("f4")).shards == (8, 8, 8)

    zarr.create_array("left.zarr", data=np.ones((6, 2)), dimension_names=["time", "mode"])
    zarr.create_array("right.zarr", data=np.ones((2, 9)), dimension_names=["mode", "site"])
    run("matmul", left="left.zarr", right="right.zarr", output="out.zarr", chunks={"site": 2, "time": -1})
    assert zarr.open_array("out.zarr").chunks == (6, 2)


def test_a_sparse_array_stays_sparse():
    for version, fill, compressors in itertools.product([2, 3], [7.0, np.nan], [None, "auto"]):
        options = {"fill_value": fill, "zarr_format": version, "compressors": compressors, "overwrite": True}
        source = zarr.create_array("in.zarr", shape=(30, 25), chunks=(10, 10), dtype="f4", **options)
        source[29, 24] = 1
        for fields, files in ({}, 1), ({"shards": [16, 16]}, 1), ({"write_empty_chunks": True}, 16):
            copy("in.zarr", "out.zarr", chunks=[8, 8], **fields)
            assert_all_read("out.zarr", source[...])
            assert len(chunk_files("out.zarr")) == files
        correlate("in.zarr", "out.zarr", [[1]], dtype="float64")
        assert len(chunk_files("out.zarr")) == 1
    copy(save(np.array([0.0, -0.0])), "out.zarr", chunks=[1], zarr_format=2)
    assert [file.name for file in chunk_files("out.zarr")] == ["1"]


def test_float64_becomes_compressed_uint16():
    values = np.array([0.5, 1.5, 2.5, -0.5, 65535.4, np.nan, 65535.5, 1e30, -np.inf, -0.6] * 100)
    expected = np.array([0, 2, 2, 0, 65535, 0, 65535, 65535, 0, 0] * 100, "u2")
    result = copy(save(values), "out.zarr", dtype="uint16", compressor="zstd", chunks=[40])
    assert_all_read("out.zarr", expected)
    assert result["measured"]["clipped_values"] == 400
    assert "400 values outside" in notes(result) and "100 values NaN" in notes(result), notes(result)
    # Even a chunk that is not written counts.
    assert copy(save(-np.ones(5)), "out.zarr", dtype="uint8")["measured"]["clipped_values"] == 5


def test_every_pair_of_types_rounds_and_saturates():
    edges = [
        sign * (2**bits + step) for bits in (0, 7, 8, 15, 16, 31, 32, 63, 64) for step in (-1, 0) for sign in (1, -1)
    ]
    for source in ">i2", "i8", "u8", "f4", ">f8":
        limits = np.finfo(source) if "f" in source else np.iinfo(source)
        values = np.array([edge for edge in edges if limits.min <= edge <= limits.max], source)
        for dtype in map(np.dtype, NUMBERS):
            result = copy(save(values), "out.npy", dtype=dtype.name)
            if dtype.kind in "iu":
                nearest = [min(max(int(value), np.iinfo(dtype).min), np.iinfo(dtype).max) for value in values]
                clipped = sum(near != int(value) for near, value in zip(nearest, values, strict=True))
                expected = np.array(nearest, dtype)
            else:
                expected = values.astype(dtype)
                clipped = np.isinf(expected).sum()
            assert_same(np.load("out.npy"), expected, (source, dtype))
            assert result["measured"].get("clipped_values", 0) == clipped, (source, dtype)


def test_nan_becomes_the_fill_value_if_the_type_holds_it():
    for fill, expected in (9, 9), (-1, 0), (0.5, 0), (np.nan, 0):
        zarr.create_array("in.zarr", data=np.array([np.nan, 3]), fill_value=fill, overwrite=True)
        copy("in.zarr", "out.zarr", dtype="uint8")
        assert assert_all_read("out.zarr", np.array([expected, 3], "u1")).fill_value == expected


def test_xarray_sees_the_same_values_in_another_version_or_type():
    encodings = [
        {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -99},
        {"dtype": "i1", "_Unsigned": "true", "_FillValue": -1},
        {"dtype": "f8", "_FillValue": -9999.9},
        {"dtype": "f8", "_FillValue": None, "missing_value": 1e300},
        {},
    ]
    for index, (encoding, before, after) in enumerate(itertools.product(encodings, [2, 3], [2, 3])):
        dataset = xr.Dataset({"v": ("x", [0, np.nan, 200], {"units": "K"}), "count": ("x", [0, 1, 0])})
        dataset.v.encoding = encoding
        dataset.to_zarr("in.zarr", mode="w", zarr_format=before)
        for name, source, dtype in ("v", "v", None), ("single", "v", "float32"), ("count", "count", "int8"):
            copy(f"in.zarr/{source}", f"{index}.zarr/{name}", zarr_format=after, dtype=dtype)
            found = xr.open_zarr(f"{index}.zarr", consolidated=False)[name]
            assert_array_equal(found, dataset[source], str((encoding, before, after, name)))
            assert found.attrs == dataset[source].attrs


def test_a_mask_that_the_new_type_cannot_hold_is_noted():
    dataset = xr.Dataset({"v": ("x", [0, np.nan, 3])})
    for version in 2, 3:
        dataset.to_zarr("in.zarr", mode="w", zarr_format=version, encoding={"v": {"_FillValue": 1e20}})
        result = copy("in.zarr/v", "in.zarr/whole", dtype="int16")
        assert_allclose(xr.open_zarr("in.zarr").whole, [0, 0, 3])
        assert "_FillValue" in notes(result) and "1 value" in notes(result), notes(result)


def test_any_fill_value_survives_a_change_of_version():
    record = np.dtype([("a", ">i2"), ("b", ">f4")])
    fills = [("c8", 1 - 2j), (">U3", "é"), ("S5", b"ab"), ("M8[s]", 5), ("?", True), ("u8", 2**64 - 1), ("f2", -np.inf)]
    for dtype, fill in [*fills, (record, (1, 2.5))]:
        values = np.array([fill], dtype)
        zarr.create_array("in.zarr", shape=(1,), dtype=dtype, fill_value=values[0], zarr_format=2, overwrite=True)
        for source, output, version in ("in.zarr", "three.zarr", 3), ("three.zarr", "two.zarr", 2):
            copy(source, output, zarr_format=version)
            assert_same(zarr.open_array(output)[...], values)
            assert not chunk_files(output)


def test_what_cannot_be_written_is_refused():
    zarr.create_array("in.zarr", data=np.ones((8, 8)), chunks=(4, 4), dimension_names=["y", "x"])
    np.save("text.npy", np.array(["a"]))
    for cause, fields in [
        ("no dimension `t`: it has y, x", {"chunks": {"t": 1}}),
        ("listed twice", {"chunks": {"x": 1, "1": 2}}),
        ("-1 for the whole axis", {"shards": [0, 4]}),
        ("no multiple of their 4", {"shards": [6, 4]}),
        ("Zarr 2 has no shards", {"shards": 8, "zarr_format": 2}),
        ("`best` is not one of", {"compressor": "best"}),
        ("level", {"compressor": {"zstd": {"level": 23}}}),
        ("shuffle", {"compressor": {"blosc": {"shuffle": "yes"}}}),
        ("one compressor", {"compressor": {"zstd": {}, "gzip": {}}}),
        ("did you mean `shards`", {"shard": 8}),
        ("a .npy output", {"compressor": "zstd", "output": "out.npy"}),
        ("real numbers", {"dtype": "complex64"}),
        ("real numbers", {"dtype": "uint8", "input": "text.npy"}),
    ]:
        assert_refused(cause, "rechunk", **{"input": "in.zarr", "output": "out.zarr"} | fields)


main(globals())
