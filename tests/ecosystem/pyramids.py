"""Pyramids, against NumPy level by level, and as ngff-zarr reads and validates them."""

import os

import ngff_zarr
import numpy as np
import tifffile
import xarray as xr
import zarr
from harness import CASES, assert_refused, assert_same, attempt, main, notes, run
from reduce import reference, write_scheme


def assert_levels(path, values, count, statistic, window, edge="partial"):
    images = ngff_zarr.from_ngff_zarr(path, validate=True).images
    assert len(images) == count
    for level, image in enumerate(images):
        if level:
            exact = reference(values.astype("f8"), statistic, window, edge)
            values = (exact if values.dtype.kind == "f" else np.rint(exact)).astype(values.dtype)
        assert_same(np.asarray(image.data), values, (level, statistic, window, edge))
    return images


def test_tiff_planes_to_a_sharded_pyramid():
    volume = np.random.default_rng(1).integers(0, 2**16, (13, 30, 21), "u2")
    os.mkdir("slices")
    for index, plane in enumerate(volume):
        tifffile.imwrite(f"slices/{index}.tif", plane, compression="zlib", rowsperstrip=4)
    source, cuts = {"files": "slices/*.tif", "stack": "z"}, {"chunks": [4, 4, 4], "shards": [8, 16, 16]}
    for _ in range(2):  # The second run replaces the first.
        run("reduce", input=source, output="image.ome.zarr", window=2, statistic="mean", levels="auto", **cuts)
    images = assert_levels("image.ome.zarr", volume, 4, "mean", [2, 2, 2])
    assert images[2].scale == {"z": 4, "y": 4, "x": 4} and images[2].translation == {"z": 1.5, "y": 1.5, "x": 1.5}
    assert zarr.open_array("image.ome.zarr/0").shards == (8, 16, 16)


def test_scales_and_units_come_from_the_input():
    volume = np.random.default_rng(2).integers(0, 3, (2, 3, 12, 16), "u1")
    metadata = {"axes": "CZYX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 2.0}
    tifffile.imwrite("in.ome.tif", volume, metadata=metadata, photometric="minisblack")
    fields = {"window": [1, 1, 2, 2], "statistic": "mode", "levels": 2}
    run("reduce", input="in.ome.tif", output="one.zarr", zarr_format=2, **fields)
    images = assert_levels("one.zarr", volume, 2, "mode", [1, 1, 2, 2])
    assert images[1].scale == {"c": 1, "z": 2, "y": 0.5, "x": 0.5} and images[1].axes_units["x"] == "micrometer"
    run("reduce", input="one.zarr/1", output="two.zarr", zarr_format=3, **fields)
    images = assert_levels("two.zarr", np.asarray(images[1].data), 2, "mode", [1, 1, 2, 2])
    assert (images[1].scale["x"], images[1].translation["x"], images[1].axes_units["x"]) == (1, 0.375, "micrometer")


def test_binning_widens_the_steps():
    metadata = {"axes": "ZYX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2.0}
    tifffile.imwrite("in.ome.tif", np.ones((5, 12, 16), "u1"), metadata=metadata)
    run("reduce", input="in.ome.tif", output="binned.zarr", window={"z": -1, "x": 4}, statistic="max")
    assert dict(zarr.open_array("binned.zarr").attrs) == {
        "physical_size": {"y": 0.5, "x": 1},
        "physical_unit": {"y": "micrometer", "x": "micrometer"},
    }


def test_an_image_whose_axes_change_is_no_longer_one():
    np.save("in.npy", np.ones((4, 8, 8), "u1"))
    for zarr_format in (2, 3):
        fields = {"window": [1, 2, 2], "statistic": "max", "levels": 2, "zarr_format": zarr_format}
        run("reduce", input="in.npy", output="in.zarr", **fields)
        for kind, fields, stays in [
            ("reduce", {"window": {"z": -1}, "statistic": "max"}, False),
            ("reduce", {"window": {"x": 2}, "statistic": "max"}, False),
            ("rechunk", {"axes": ["z", "x", "y"]}, False),
            ("stencil", {"kernel": {"max": {"size": 3}}, "steps": 2, "snapshots": 1}, False),
            ("stencil", {"kernel": {"max": {"size": 3}}}, True),
            ("rechunk", {"axes": ["z", "y", "x"]}, True),
        ]:
            result = run(kind, input="in.zarr", output="out.zarr", **fields)
            attributes = dict(zarr.open_group("out.zarr").attrs)
            assert attributes == (dict(zarr.open_group("in.zarr").attrs) if stays else {}), (kind, fields)
            assert ("a plain group" in notes(result)) != stays, (kind, fields)


def test_seeded_schemes_with_later_passes():
    random = np.random.default_rng(3)
    for case in range(CASES // 2):
        statistic, edge = ["mean", "mode", "median", "max", "first"][case % 5], random.choice(["partial", "trim"])
        window = [int(random.choice([1, 2, 3])), 2]
        values = random.integers(-3, 4, random.integers(27, 40, 2)).astype(random.choice([">i2", "i8", "f4"]))
        np.save("in.npy", values)
        counts = [[4], [1, 3], [2, 1, 1], [3, 1]][case % 4]
        passes = [
            {"block": [2 * side**count * int(random.integers(1, 3)) for side in window], "buffers": 1 + case % 2}
            for count in counts
        ]
        later = [own | {"levels": count} for own, count in zip(passes[1:], counts[1:], strict=True)]
        turn = [{"block": [5, 40], "buffers": 1}] * (case % 3 == 0) + passes[:1]
        flags = write_scheme({"passes": turn, "levels": counts[0], "later": later})
        fields = {"window": window, "statistic": statistic, "edge": edge, "levels": 4, "chunks": 2}
        run("reduce", *flags, input="in.npy", output="out.zarr", **fields)
        assert_levels("out.zarr", values, 4, statistic, window, edge)


def test_missing_values_stay_missing():
    values = np.array([[4, -9, -9, -9], [8, 6, -9, -9]], "i2")
    zarr.create_array("in.zarr", data=values, attributes={"_FillValue": -9, "scale_factor": 0.5})
    run("reduce", input="in.zarr", output="out.zarr", window=2, statistic="mean", levels=2, skipna=True)
    level = zarr.open_array("out.zarr/1")
    assert level[...].tolist() == [[6, -9]] and level.attrs["scale_factor"] == 0.5


def test_dtype_converts_each_level_as_it_is_written():
    values = np.random.default_rng(4).uniform(0, 300, (24, 20)).astype("f4")
    np.save("in.npy", values)
    fields = {"input": "in.npy", "window": 2, "statistic": "mean", "levels": 3, "chunks": 2}
    run("reduce", output="floats.zarr", **fields)
    floats = [np.rint(zarr.open_array(f"floats.zarr/{level}")[...]) for level in range(3)]
    later = [{"block": [4, 4], "buffers": 2, "levels": 2}]
    for flags in [[], write_scheme({"passes": [{"block": [4, 8], "buffers": 1}], "levels": 1, "later": later})]:
        result = run("reduce", *flags, output="bytes.zarr", dtype="uint8", **fields)
        for image, level in zip(ngff_zarr.from_ngff_zarr("bytes.zarr", validate=True).images, floats, strict=True):
            assert_same(np.asarray(image.data), level.clip(0, 255).astype("u1"))
        assert result["measured"]["clipped_values"] == sum((level > 255).sum() for level in floats) > 0


def test_chunks_that_are_whole_planes_become_tiles():
    zarr.create_array("in.zarr", shape=(2, 600, 1100), chunks=(1, 600, 1100), dtype="u1")
    run("reduce", input="in.zarr", output="out.zarr", window=[1, 2, 2], statistic="max", levels="Auto")
    levels = zarr.open_group("out.zarr")
    assert sorted(levels) == ["0", "1", "2"] and levels["0"].chunks == (1, 512, 512)


def test_a_dataset_gives_its_one_image():
    values = np.random.default_rng(5).integers(0, 99, (8, 12), "u1")
    fields = {"window": {"y": 2, "x": 2}, "statistic": "max", "levels": 2}
    dataset = xr.Dataset({"a": (("y", "x"), values)}, {"x": np.arange(12)})
    dataset.to_netcdf("one.nc")
    dataset.assign(b=dataset["a"] + 1).to_netcdf("two.nc")
    run("reduce", input="one.nc", output="a.zarr", **fields)
    assert_levels("a.zarr", values, 2, "max", [2, 2])
    assert_refused("in `variables`, name one", "reduce", input="two.nc", output="b.zarr", **fields)
    assert_refused("no variable `c`", "reduce", input="two.nc", variables="c", output="b.zarr", **fields)
    run("reduce", input="two.nc", variables="b", output="b.zarr", **fields)
    result = run("reduce", input="b.zarr", output="deeper.zarr", **fields | {"levels": 3})
    assert_levels("deeper.zarr", values + 1, 3, "max", [2, 2])
    assert result["notes"] == ["of the dataset, only `0` is read"]


def test_a_fault_names_its_level():
    np.save("in.npy", np.zeros((16, 16), "u1"))
    flags = write_scheme({"passes": [{"block": [4, 4], "buffers": 1}], "levels": 2})
    ending = attempt("reduce", *flags, input="in.npy", output="o.zarr", window=2, statistic="max", levels=2, chunks=4)
    assert "a write of [0..2, 0..2] in level 1 of the output cuts its chunks of 4 × 4" in ending.stdout, ending.stdout


def test_what_is_no_image_is_refused():
    zarr.create_array("rgb.zarr", data=np.zeros((4, 4, 3), "u1"), dimension_names=["y", "x", "c"])
    tifffile.imwrite("rgb.tif", np.zeros((4, 4, 3), "u1"), photometric="rgb")
    np.save("in.npy", np.zeros((4, 4), "u1"))
    fields = {"input": "in.npy", "output": "out.zarr", "window": 2, "statistic": "mean", "levels": 2}
    for change, cause in [
        ({"input": "rgb.zarr"}, "these are y, x, c"),
        ({"input": "rgb.tif"}, "these are y, x, sample"),
        ({"output": "out.npy"}, "must end in .zarr"),
        ({"statistic": "sum"}, "the same quantity"),
        ({"window": [-1, 2]}, "keeps every axis"),
        ({"edge": "trim", "levels": 4}, "nothing after 3 levels"),
    ]:
        assert_refused(cause, "reduce", **fields | change)


if __name__ == "__main__":
    main(globals())
