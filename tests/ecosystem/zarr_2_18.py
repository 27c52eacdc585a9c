"""zarr-python 2.18 writes our inputs and reads our outputs."""

import numcodecs as nc
import numpy as np
import zarr
from harness import assert_same, copy, correlate, main

assert zarr.__version__.startswith("2.18.")


def test_arrays_in_a_consolidated_group():
    values = np.arange(35).reshape(7, 5)
    root = zarr.open_group("root.zarr")
    cases = {
        "default": {"dtype": "f4"},
        "fortran": {"dtype": ">i2", "order": "F", "fill_value": 9, "dimension_separator": "/"},
        "filtered": {"dtype": "i4", "filters": [nc.Delta("i4"), nc.Shuffle(4)], "compressor": nc.Zlib()},
        "dates": {"dtype": "M8[s]", "compressor": None},
        "records": {"dtype": [("a", ">i2"), ("b", "f4", (2,))]},
    }
    for name, options in cases.items():
        array = root.create(name, shape=values.shape, chunks=(3, 2), **options)
        array[3:] = values[3:].astype(array.dtype)
        array.attrs["units"] = "°C"
    zarr.consolidate_metadata("root.zarr")
    for name in cases:
        copy(f"root.zarr/{name}", f"root.zarr/copies/{name}", chunks=[2, 4])
    correlate("root.zarr/default", "root.zarr/doubled", [[2]])

    root = zarr.open_consolidated("root.zarr")
    for name in cases:
        assert_same(root["copies"][name][...], root[name][...], name)
        assert root["copies"][name].attrs["units"] == "°C"
    assert_same(root["doubled"][...], 2 * root["default"][...])


def test_zeros_are_written_where_there_is_no_fill_value():
    np.save("zeros.npy", np.zeros(5))
    for compressor in "zstd", "gzip", "blosc":
        copy("zeros.npy", f"set.zarr/{compressor}", zarr_format=2, compressor=compressor)
        array = zarr.open_array(f"set.zarr/{compressor}")
        assert (array.fill_value, array.nchunks_initialized) == (None, 1)
        assert_same(array[...], np.zeros(5))


main(globals())
