"""A group that we write into stays one that zarr-python and xarray open, with its consolidated metadata true."""

import json
from pathlib import Path

import numpy as np
import xarray as xr
import zarr
from harness import assert_refused, copy, main, run
from numpy.testing import assert_array_equal

VALUES = np.arange(24.0).reshape(4, 6)


def test_consolidated_metadata_of_any_size_follows_within_the_cap():
    np.save("in.npy", VALUES)
    for version in 2, 3:
        root = zarr.open_group("root.zarr", mode="w", zarr_format=version)
        root.attrs.update({"odd": ['"}\\', float("nan")], "long": "x" * (2 << 20)})
        for name in "a/v", "g/v", "g/h/v", "g/w", "z":
            root.create_array(name, data=VALUES, chunks=(2, 3))
        listing = Path("root.zarr", ".zmetadata" if version == 2 else "zarr.json")
        zarr.consolidate_metadata("root.zarr")
        listing.write_text(json.dumps(json.loads(listing.read_text()), indent=2))
        size = listing.stat().st_size
        assert size > 2 << 20
        written = ["g/v", "a/new", "labels/cells/0"]
        for name in written:
            result = copy("in.npy", f"root.zarr/{name}", chunks=[3, 2], memory="24 MiB")
            assert result["measured"]["peak_memory_bytes"] <= 24 << 20
        assert listing.stat().st_size < size + 5000
        for consolidated in True, False:
            root = zarr.open_group("root.zarr", use_consolidated=consolidated)
            arrays = {name: node for name, node in root.members(max_depth=None) if isinstance(node, zarr.Array)}
            assert set(arrays) == {*written, "a/v", "g/h/v", "g/w", "z"}
            for array in arrays.values():
                assert_array_equal(array, VALUES)
            assert root.attrs["odd"][0] == '"}\\'


def test_an_empty_listing_gains_its_first_entry():
    np.save("in.npy", VALUES)
    for version in 2, 3:
        zarr.open_group("root.zarr", mode="w", zarr_format=version)
        zarr.consolidate_metadata("root.zarr")
        copy("in.npy", 'root.zarr/é "q"/v')
        assert_array_equal(zarr.open_consolidated("root.zarr")['é "q"/v'], VALUES)


def test_new_groups_are_made_from_the_top():
    np.save("in.npy", VALUES)
    copy("in.npy", "new.zarr/a/b/v")
    assert_array_equal(xr.open_datatree("new.zarr", engine="zarr", consolidated=False)["a/b/v"], VALUES)
    assert_refused("does not exist", "rechunk", input="in.npy", output="missing/new.zarr/v")
    assert_refused("inside a Zarr array", "rechunk", input="in.npy", output="new.zarr/a/b/v/more/w.zarr")


def test_a_dimension_keeps_one_length():
    for version in 2, 3:
        for path, length in ("four.zarr", 4), ("six.zarr", 6):
            xr.Dataset({"v": ("x", np.ones(length))}).to_zarr(path, mode="w", zarr_format=version)
        for kind, fields in ("rechunk", {}), ("stencil", {"kernel": {"weights": [1]}}):
            assert_refused("`x` is 4 long here and 6", kind, input="four.zarr/v", output="six.zarr/w", **fields)
        assert list(xr.open_zarr("six.zarr")) == ["v"]
        copy("four.zarr/v", "six.zarr/v")
        assert xr.open_zarr("six.zarr").sizes == {"x": 4}


def test_the_levels_of_an_image_pyramid_differ_in_length():
    image = zarr.open_group("image.zarr", mode="w", attributes={"ome": {"version": "0.5"}})
    image.create_array("0", data=VALUES, dimension_names=["y", "x"])
    zarr.create_array("half.zarr", data=VALUES[::2, ::2], dimension_names=["y", "x"])
    copy("half.zarr", "image.zarr/1")
    assert image["1"].shape == (2, 3)


def test_deeply_nested_attributes_stay_small_and_within_the_least_cap():
    wide, many = [0] * 100_000, 0
    for _ in range(100):
        wide, many = [wide], [many]
    for version, nested in (2, wide), (3, wide), (3, [many] * 1000):
        zarr.create_array("in.zarr", data=VALUES, compressors=None, zarr_format=version, overwrite=True)
        name = ".zattrs" if version == 2 else "zarr.json"
        file = Path("in.zarr", name)
        attributes = {"nested": nested}
        metadata = attributes if version == 2 else json.loads(file.read_text()) | {"attributes": attributes}
        file.write_text(json.dumps(metadata, separators=(",", ":")))
        result = run("rechunk", input="in.zarr", output="out.zarr", memory="1 GiB")
        assert result["measured"]["peak_memory_bytes"] <= result["metrics"]["peak_memory_bytes"]
        assert Path("out.zarr", name).stat().st_size < file.stat().st_size + 100
        assert zarr.open_array("out.zarr").attrs["nested"] == nested


main(globals())
