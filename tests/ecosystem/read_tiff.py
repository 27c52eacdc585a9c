"""TIFF as tifffile writes and reads it, and raw binary."""

import itertools
from pathlib import Path

import numpy as np
import tifffile
import zarr
from harness import assert_refused, assert_same, copy, main, notes, read

RANDOM = np.random.default_rng(0)


def sample(shape, dtype="u2"):
    return RANDOM.integers(0, 300, shape).astype(dtype)


def check(values, **options):
    tifffile.imwrite("a.tif", values, **options)
    assert_same(read("a.tif"), values, options)


def described(path):
    """The names of the axes and the attributes, once the values are known to be tifffile's."""
    values = tifffile.imread(path)
    copy(path, "out.zarr", chunks=values.shape)
    found = zarr.open_array("out.zarr")
    assert_same(found[...], values, path)
    return found.metadata.dimension_names, dict(found.attrs)


def test_compressions_of_strips_and_tiles():
    segments = [{}, {"rowsperstrip": 7}, {"tile": (16, 32)}]
    cases = itertools.product([None, "zlib", "lzw", "packbits", "zstd"], segments)
    for number, (compression, segment) in enumerate(cases):
        options = {"compression": compression, "bigtiff": number % 4 > 1, "byteorder": "<>"[number % 2], **segment}
        values = sample((5, 90, 75))
        values[2] = 7
        check(values, **options)


def test_predictors_and_samples():
    layouts = [
        ((2, 20, 35), {}),
        ((2, 20, 35, 3), {"planarconfig": "contig"}),
        ((3, 20, 35), {"planarconfig": "separate"}),
    ]
    for dtype, byteorder in itertools.product(["u1", "i2", "u4", "f4", "f8"], "<>"):
        for shape, layout in layouts:
            segment = {"tile": (16, 16)} if RANDOM.random() < 0.5 else {"rowsperstrip": 6}
            options = {"photometric": "rgb" if layout else "minisblack", "byteorder": byteorder, **layout, **segment}
            check(sample(shape, dtype), compression="lzw", predictor=True, **options)
    check(sample((20, 35), "c8"))


def test_pages():
    values = sample((6, 9, 11))
    with tifffile.TiffWriter("a.tif") as file:
        for plane in values:
            file.write(plane, metadata=None)
            file.write(plane[::2, ::2], metadata=None, subfiletype=1)
    assert_same(read("a.tif"), values)
    check(sample((2, 1, 5, 9, 11)), truncate=True)
    with tifffile.TiffWriter("two.tif") as file:
        file.write(values)
        file.write(values[0, :4])
    assert_refused("two.tif/1", "rechunk", input="two.tif", output="out.npy")
    assert_same(read("two.tif/0"), values)
    assert_same(read("two.tif/1"), values[0, :4])


def test_tiles_that_were_never_written():
    tiles = iter([sample((16, 16)), None, None, sample((16, 16))])
    tifffile.imwrite("a.tif", tiles, shape=(32, 30), dtype="u2", tile=(16, 16), extratags=[(42113, "s", 0, "9", True)])
    assert_same(read("a.tif"), tifffile.imread("a.tif"))


def test_ome():
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 300, "PhysicalSizeZUnit": "nm"}
    for axes in "TCZYX", "ZTCYX":
        shape = [{"T": 2, "C": 3, "Z": 5, "Y": 9, "X": 11}[axis] for axis in axes]
        metadata = {"axes": axes, "Channel": {"Name": ["DAPI", "GFP", "<é>"]}, **sizes}
        tifffile.imwrite("a.ome.tif", sample(shape), metadata=metadata, photometric="minisblack", compression="zlib")
        assert described("a.ome.tif") == (
            tuple(axes.lower()),
            {
                "physical_size": {"z": 300, "y": 0.5, "x": 0.25},
                "physical_unit": {"z": "nanometer", "y": "micrometer", "x": "micrometer"},
                "channel_names": ["DAPI", "GFP", "<é>"],
            },
        )
    with tifffile.TiffWriter("pyramid.ome.tif") as file:
        values = sample((2, 32, 32, 3), "u1")
        file.write(values, subifds=1, tile=(16, 16), metadata={"axes": "ZYXS"})
        file.write(values[:, ::2, ::2], subfiletype=1, tile=(16, 16))
    assert described("pyramid.ome.tif")[0] == ("z", "y", "x", "sample")


def test_ome_planes_out_of_order_and_in_other_files():
    planes = [(0, z, 2 - z, "here") for z in range(3)] + [(1, z, z, "there") for z in range(3)]
    entries = "".join(
        f'<TiffData FirstT="{t}" FirstZ="{z}" IFD="{page}"><UUID>{uuid}</UUID></TiffData>'
        for t, z, page, uuid in planes
    )
    pixels = f'<Pixels DimensionOrder="XYZCT" SizeZ="3" SizeC="1" SizeT="2">{entries}</Pixels>'
    xml = f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="here"><Image>{pixels}</Image></OME>'
    values = sample((3, 9, 11))
    tifffile.imwrite("a.tif", values, description=xml, metadata=None, photometric="minisblack")
    assert "3 of the 6 planes" in notes(copy("a.tif", "out.npy"))
    assert_same(np.load("out.npy"), values[::-1])


def test_imagej():
    metadata = {"axes": "TZCYX", "spacing": 2.5, "unit": "um", "finterval": 0.1}
    # With `truncate` there is one directory for all the pages, as in a stack of over 4 GB.
    for truncate in False, True:
        options = {"imagej": True, "resolution": (4, 2), "metadata": metadata, "byteorder": ">", "truncate": truncate}
        tifffile.imwrite("a.tif", sample((2, 5, 3, 9, 11), "f4"), **options)
        assert described("a.tif") == (
            tuple("tzcyx"),
            {
                "physical_size": {"t": 0.1, "z": 2.5, "y": 0.5, "x": 0.25},
                "physical_unit": {"t": "second", "z": "micrometer", "y": "micrometer", "x": "micrometer"},
            },
        )


def test_the_rest_is_refused_by_its_name():
    for cause, dtype, options in [("JPEG", "u1", {"compression": "jpeg"}), ("1-bit", "?", {})]:
        tifffile.imwrite("a.tif", sample((16, 16), dtype), **options)
        assert_refused(cause, "rechunk", input="a.tif", output="out.npy")
    for cause, start in {"GRIB": b"GRIB", "HDF4": b"\x0e\x03\x13\x01", "gzip": b"\x1f\x8b", "shape": b"?"}.items():
        Path("a.nc").write_bytes(start + bytes(100))
        assert_refused(cause, "rechunk", input="a.nc", output="out.npy")


def test_raw():
    values = sample((6, 9, 11), ">i2")
    for order, offset in ("C", 0), ("F", 512), ("C", 3):
        Path("a.bin").write_bytes(bytes(offset) + values.tobytes(order))
        assert_same(
            read({"path": "a.bin", "shape": values.shape, "dtype": ">i2", "order": order, "offset": offset}), values
        )
    raw = {"path": "a.bin", "shape": values.shape}
    assert_refused("truncated", "rechunk", input=raw | {"dtype": "f4"}, output="out.npy")
    assert_refused("give `offset`", "rechunk", input=raw | {"dtype": "u1"}, output="out.npy")
    assert "are not read" in notes(copy(raw | {"dtype": "u1", "offset": 0}, "out.npy"))


main(globals())
