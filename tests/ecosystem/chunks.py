"""Whatever the type, the codecs and the filters, we read the values that zarr-python and tensorstore read."""

import json
import random
from pathlib import Path

import numcodecs as nc
import numpy as np
import tensorstore as ts
import zarr
from harness import CASES, assert_refused, assert_same, copy, edit, main, notes, read
from zarr import codecs
from zarr.codecs import numcodecs as nc3

NUMBERS = ["?", "i1", "u1", "i2", ">u2", "i4", "u4", ">i8", "u8", "f2", "f4", ">f4", "f8"]
RECORD = [("a", "i2"), ("b", "f4"), ("c", "S3"), ("d", "U2")]
OTHERS = ["c8", ">c16", "M8[s]", ">m8[10ms]", "S5", "U3", RECORD]
SHAPE = (7, 6, 5)


def sample(rng, dtype, shape=SHAPE):
    dtype = np.dtype(dtype)
    numbers = np.random.default_rng(rng.getrandbits(32)).random(shape) * 100
    return (numbers if dtype.kind in "fc" else numbers.astype(int) % (2 if dtype.kind == "b" else 100)).astype(dtype)


def zarr_2_codecs(rng, dtype):
    filters = []
    if dtype.kind in "biuf":
        other = np.dtype(rng.choice(NUMBERS[1:]))
        numeric = [nc.Delta(dtype), nc.Delta(dtype, other), nc.AsType(other, dtype)]
        if dtype.kind == "f":
            # A negative difference has no defined value as an unsigned integer.
            numeric[1] = nc.Delta(dtype, other if other.kind != "u" else "i4")
            numeric += [nc.Quantize(1, dtype, "f2"), nc.FixedScaleOffset(0.5, 1.2, dtype, other)]
        filters += rng.sample(numeric, rng.randrange(2))
    filters += rng.sample([nc.Shuffle(1 if filters else dtype.itemsize)], rng.randrange(2))
    filters += rng.sample([nc.Fletcher32(), nc.Adler32(), nc.CRC32(location="end"), nc.CRC32C()], rng.randrange(2))
    blosc = nc.Blosc(rng.choice(["lz4", "zstd", "zlib"]), rng.randrange(10), rng.randrange(-1, 3))
    compressor = rng.choice([None, nc.Zlib(rng.randrange(10)), nc.GZip(), nc.LZ4(), nc.Zstd(), blosc])
    return {"filters": filters, "compressors": compressor, "order": rng.choice("CF")}


def zarr_3_codecs(rng, chunks):
    squeezers = [codecs.ZstdCodec(), codecs.GzipCodec(), codecs.BloscCodec(), nc3.Zlib(), nc3.LZ4()]
    sums = [codecs.Crc32cCodec(), nc3.Fletcher32(), nc3.Adler32(), nc3.CRC32()]
    return {
        "filters": [codecs.TransposeCodec(order=rng.sample(range(3), 3)) for _ in range(rng.randrange(3))],
        "serializer": codecs.BytesCodec(endian=rng.choice(["little", "big"])),
        "compressors": rng.sample(squeezers, rng.randrange(2)) + rng.sample(sums, rng.randrange(2)),
        "shards": rng.choice([None, tuple(side * rng.randint(1, 3) for side in chunks)]),
    }


def assert_read_and_copied(path, context=None):
    expected = zarr.open_array(path)[...]
    assert_same(read(path), expected, context)
    copy(path, "copy.zarr")
    assert_same(zarr.open_array("copy.zarr")[...], expected, context)


def test_any_mix_of_type_and_codecs_reads_as_in_zarr_python():
    for seed in range(CASES):
        rng = random.Random(seed)
        version, dtype = rng.choice([2, 3]), np.dtype(rng.choice(NUMBERS + OTHERS))
        chunks = tuple(rng.randint(2, 5) for _ in SHAPE)
        options = zarr_2_codecs(rng, dtype) if version == 2 else zarr_3_codecs(rng, chunks)
        options |= {"dtype": dtype, "zarr_format": version, "fill_value": rng.choice([None, sample(rng, dtype, 1)[0]])}
        array = zarr.create_array("in.zarr", shape=SHAPE, chunks=chunks, overwrite=True, **options)
        array[5:] = sample(rng, dtype)[5:]
        assert_read_and_copied("in.zarr", (seed, options))


def test_delta_sums_as_numpy_does():
    for dtype, stored in ("?", "?"), ("?", "i1"), ("f4", "f8"), ("f2", "i2"), ("i2", "f4"), ("u1", "i1"):
        values = sample(random.Random(0), dtype, 200)
        zarr.create_array("in.zarr", data=values, filters=[nc.Delta(dtype, stored)], zarr_format=2, overwrite=True)
        assert_read_and_copied("in.zarr", (dtype, stored))


def test_a_missing_date_with_no_fill_value_is_not_a_time():
    for dtype in "M8[s]", ">m8[ns]":
        array = zarr.create_array(
            "in.zarr", shape=(2,), chunks=(1,), dtype=dtype, fill_value=None, zarr_format=2, overwrite=True
        )
        array[:1] = np.ones(1, dtype)
        assert np.isnat(read("in.zarr")).tolist() == [False, True]


def test_big_endian_records_under_either_name():
    values = np.array([(1, 2.5, b"ab", "é"), (3, -1, b"c", "de")], RECORD)
    big = codecs.BytesCodec(endian="big")
    array = zarr.create_array("in.zarr", shape=(2,), chunks=(1,), dtype=RECORD, serializer=big, fill_value=values[1])
    array[:1] = values[:1]
    assert_read_and_copied("in.zarr")
    fields = json.loads(Path("in.zarr/zarr.json").read_text())["data_type"]["configuration"]["fields"]
    older = {"name": "structured", "configuration": {"fields": [list(field.values()) for field in fields]}}
    edit("in.zarr/zarr.json", data_type=older, fill_value=nc.Base64().encode(values[1:].tobytes()).decode())
    assert_same(read("in.zarr"), values)
    assert_read_and_copied("in.zarr")


def test_the_filters_of_netcdf_c():
    values = np.array([1, 2, 3, 4], "f4")
    zarr.create_array("in.zarr", data=values, filters=[nc.Shuffle(4)], compressors=nc.Zlib(4), zarr_format=2)
    for size in 0, "0", "4":
        shuffle = {"id": "shuffle", "elementsize": size}
        edit("in.zarr/.zarray", filters=[shuffle], compressor={"id": "zlib", "level": "4"})
        copy("in.zarr", "copy.zarr")
        assert_same(zarr.open_array("copy.zarr")[...], values)
        assert zarr.open_array("copy.zarr").compressors == (nc.Zlib(4),)


def test_fletcher32_of_long_and_extreme_chunks():
    for values in np.full(200_001, 255, "u1"), np.full(4, 255, "u1"), np.zeros(3, "u1"):
        options = {"compressors": nc.Fletcher32(), "fill_value": 1, "zarr_format": 2, "overwrite": True}
        zarr.create_array("in.zarr", data=values, chunks=values.shape, **options)
        assert_read_and_copied("in.zarr")


def test_tensorstore_transposes_outside_its_shards():
    values = sample(random.Random(0), "u2", (13, 12, 17))
    for order in [1, 2, 0], [2, 1, 0]:
        inner = [{"name": "transpose", "configuration": {"order": [0, 2, 1]}}, {"name": "zstd"}]
        sharding = {"chunk_shape": [(2, 3, 4)[axis] for axis in order], "codecs": inner}
        metadata = {
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [8, 6, 12]}},
            "codecs": [
                {"name": "transpose", "configuration": {"order": order}},
                {"name": "sharding_indexed", "configuration": sharding},
            ],
        }
        spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": "in.zarr"}, "metadata": metadata}
        ts.open(spec, create=True, delete_existing=True, dtype=ts.uint16, shape=values.shape).result()[...] = values
        assert_same(read("in.zarr"), values)
        assert "has shards" in notes(copy("in.zarr", "copy.zarr"))
        assert zarr.open_array("copy.zarr").chunks == (2, 3, 4)


def test_an_unknown_field_is_refused_unless_it_may_be_ignored():
    zarr.create_array("in.zarr", data=np.arange(3))
    for extension in {"must_understand": True}, {}, 1:
        edit("in.zarr/zarr.json", offset=extension)
        assert_refused("`offset`", "rechunk", input="in.zarr", output="out.npy")
    edit("in.zarr/zarr.json", offset={"must_understand": False})
    assert_read_and_copied("in.zarr")


main(globals())
