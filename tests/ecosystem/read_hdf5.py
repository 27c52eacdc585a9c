"""HDF5 as h5py writes it: every chunk index, filter and type."""

import itertools
import zlib

import h5py
import hdf5plugin
import numpy as np
from harness import assert_refused, assert_same, copy, main, read, run

RANDOM = np.random.default_rng(0)
SHAPE, CHUNKS = (13, 10, 7), (4, 5, 3)


def sample(dtype="f4", shape=SHAPE):
    return RANDOM.integers(0, 100, shape).astype(dtype)


def check_all(path):
    with h5py.File(path) as file:
        for name, array in file.items():
            assert_same(read(f"{path}/{name}"), np.asarray(array[...]), (path, name))


def test_each_chunk_index_with_unwritten_chunks():
    limits = [None, (20, 30, 40), (None, 10, 7), (13, None, 20), (None, 10, None)]
    for libver in "earliest", "latest":
        with h5py.File(f"{libver}.h5", "w", libver=libver) as file:
            for number, (maxshape, compression) in enumerate(itertools.product(limits, [None, "gzip"])):
                options = {"maxshape": maxshape, "compression": compression, "fillvalue": -7}
                array = file.create_dataset(str(number), SHAPE, "<>"[number % 3 % 2] + "i2", chunks=CHUNKS, **options)
                array[5:, :, 3:] = sample()[5:, :, 3:]
            file.create_dataset("single", data=sample(), chunks=SHAPE)
            file.create_dataset("single_gzip", data=sample(), chunks=SHAPE, compression="gzip")
            file.create_dataset("no_chunk", SHAPE, "f4", chunks=CHUNKS, fillvalue=np.nan)
            file.create_dataset("no_storage", SHAPE, "f4", fillvalue=3)
            file.create_dataset("shrunk", data=sample(), chunks=CHUNKS).resize((6, 4, 7))
            early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            file.create_dataset("implicit", data=sample(), chunks=CHUNKS, maxshape=(20, 30, 40), dcpl=early)
            compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            compact.set_layout(h5py.h5d.COMPACT)
            file.create_dataset("compact", data=sample(), dcpl=compact)
        check_all(f"{libver}.h5")


def test_indexes_of_many_levels_and_pages():
    values = sample("u1", (190, 180))
    for libver, limits in {"earliest": [None], "latest": [None, (None, 180), (190, None), (None, None)]}.items():
        with h5py.File(f"{libver}.h5", "w", libver=libver) as file:
            for number, maxshape in enumerate(limits):
                array = file.create_dataset(str(number), values.shape, "u1", chunks=(1, 2), maxshape=maxshape)
                array[:40], array[150:] = values[:40], values[150:]
        check_all(f"{libver}.h5")


def test_the_index_counts_against_the_cap():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("none", (100, 100), "u1", chunks=(1, 1))
        file.create_dataset("all", data=sample("u1", (100, 100)), chunks=(1, 1))
    peaks = [copy(f"a.h5/{name}", "out.npy")["metrics"]["peak_memory_bytes"] for name in ("none", "all")]
    assert peaks[1] - peaks[0] == 24 * 100 * 100


def test_filters():
    filters = [
        {"compression": "gzip", "shuffle": True, "fletcher32": True},
        {"fletcher32": True},
        {"shuffle": True},
        {"compression": "lzf", "shuffle": True},
        hdf5plugin.Zstd(),
        *(hdf5plugin.Blosc(cname, shuffle=shuffle) for shuffle, cname in enumerate(["blosclz", "lz4", "zstd"])),
    ]
    values = sample(">f8", (60, 50))
    values[:20] = 0
    # Noise does not compress, so LZF and Blosc mark its chunks as skipped.
    values[40:] = np.frombuffer(RANDOM.bytes(8000), ">f8").reshape(20, 50)
    with h5py.File("a.h5", "w") as file:
        for number, options in enumerate(filters):
            file.create_dataset(str(number), data=values, chunks=(20, 30), **options)
        masked = file.create_dataset("masked", (3, 100), "i4", chunks=(1, 100), compression="gzip", shuffle=True)
        row = np.arange(100, dtype="i4")
        masked.id.write_direct_chunk((0, 0), row.tobytes(), filter_mask=0b11)
        masked.id.write_direct_chunk((1, 0), zlib.compress(row), filter_mask=0b01)
        masked.id.write_direct_chunk((2, 0), row.view("u1").reshape(-1, 4).T.tobytes(), filter_mask=0b10)
    check_all("a.h5")


def test_types_and_places():
    record = np.dtype([("a", "<i2"), ("b", ">f8", (2,))], align=True)
    with h5py.File("a.h5", "w", userblock_size=1024) as file:
        for number, dtype in enumerate(["?", "i1", ">u8", "f2", ">f4", "c8", ">c16", "S5"]):
            file[str(number)] = sample(dtype)
        file["scalar"], file["empty"] = 2.5, np.zeros((3, 0))
        file.create_dataset("chunked", data=sample(), chunks=CHUNKS, compression="gzip")
        file["link"] = h5py.SoftLink("/chunked")
    check_all("a.h5")
    with h5py.File("no extension", "w") as file:
        file["deep/down/records"] = values = sample("i2").astype(record)
    assert np.array_equal(read("no extension/deep/down/records"), values)


def test_every_kind_reads_it():
    values = sample(">f8", (40, 30))
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("a", data=values, chunks=(7, 9), compression="gzip")
        file["b"] = values.T
    run("matmul", left="a.h5/a", right="a.h5/b", output="product.npy")
    assert np.array_equal(np.load("product.npy"), values @ values.T)
    run("stencil", input="a.h5/a", output="twice.npy", kernel={"weights": [[2]]})
    assert np.array_equal(np.load("twice.npy"), 2 * values)


def test_the_rest_is_refused_by_its_name():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("lossy", data=sample(), scaleoffset=2)
        file.create_dataset("bzip2", data=sample(), **hdf5plugin.BZip2())
        file.create_dataset("ragged", (3,), h5py.vlen_dtype("i4"))
        file.create_dataset("outside", (3,), "i4", external=[("a.bin", 0, 12)])
        file["elsewhere"] = h5py.ExternalLink("b.h5", "/x")
        twelve_bits = h5py.h5t.STD_I16LE.copy()
        twelve_bits.set_precision(12)
        h5py.h5d.create(file.id, b"narrow", twelve_bits, h5py.h5s.create_simple((3,)))
    causes = {
        "lossy": "scaleoffset",
        "bzip2": "the filter bzip2",
        "ragged": "no fixed size",
        "outside": "external files",
        "elsewhere": "b.h5 is not followed",
        "narrow": "unusual layout of bits",
        "missing": "a.h5/lossy",
    }
    for name, cause in causes.items():
        assert_refused(cause, "rechunk", input=f"a.h5/{name}", output="out.npy")
    with h5py.File("virtual.h5", "w") as file:
        file.create_virtual_dataset("x", h5py.VirtualLayout((3,), "i4"))
    assert_refused("virtual datasets", "rechunk", input="virtual.h5/x", output="out.npy")


main(globals())
