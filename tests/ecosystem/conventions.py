"""Values and attributes under the CF conventions mean to us what they mean to xarray."""

import base64
import random
import struct

import numpy as np
import xarray as xr
import zarr
from harness import CASES, assert_refused, copy, correlate, main, notes
from numpy.testing import assert_allclose, assert_array_equal


def store(values, version, attributes, fill_value=None):
    group = zarr.open_group("set.zarr", mode="w", zarr_format=version)
    names = {"dimension_names": ["x"]} if version == 3 else {}
    attributes = attributes | ({"_ARRAY_DIMENSIONS": ["x"]} if version == 2 else {})
    group.create_array("v", data=values, chunks=(5,), fill_value=fill_value, attributes=attributes, **names)
    return "set.zarr/v"


def opened(name):
    return xr.open_zarr("set.zarr", consolidated=False, chunks=None)[name]


def draw(seed):
    """Stored values, and any mix of the attributes that xarray decodes."""
    rng = random.Random(seed)
    version, dtype = rng.choice([2, 3]), np.dtype(rng.choice(["i1", "u1", "i2", ">i2", "u2", "i4", "u4", "f4", "f8"]))
    ends = [1e20, -9999.9] if dtype.kind == "f" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    values = [*ends, 0, 1, 7, 100, 3 if dtype.kind == "u" else -1]
    choices = {
        "scale_factor": [0.5, 0.001, -3.25, [0.1]],
        "add_offset": [101325.0, -0.25],
        "_FillValue": values,
        "missing_value": [*values, values[:3]],
        "_Unsigned": ["true", "true", "false", "True"],
        "valid_range": [[0, 7]],
    }
    attributes = {key: rng.choice(options) for key, options in choices.items() if rng.random() < 0.5}
    fill_value = rng.choice([None, rng.choice(values)])
    if not dtype.isnative:
        # xarray would swap the bytes of the fill value, and so mask another.
        attributes.pop("_Unsigned", None)
    if (dtype.kind, attributes.get("_Unsigned")) == ("u", "false"):
        # xarray fails on a fill value that the signed type lacks.
        attributes["_FillValue"], fill_value = 7, rng.choice([None, 100])
    if version == 3 and dtype.kind == "f" and "_FillValue" in attributes:
        attributes["_FillValue"] = base64.b64encode(struct.pack("<d", attributes["_FillValue"])).decode()
    return np.array(values, dtype), version, attributes, fill_value


def test_any_mix_of_attributes_decodes_as_in_xarray():
    for seed in range(CASES):
        case = draw(seed)
        source = store(*case)
        correlate(source, "set.zarr/same")
        expected, found = opened("v").values.astype("f8"), opened("same")
        assert_allclose(found, expected, rtol=np.finfo(found.dtype).eps, err_msg=str(case))
        assert found.dtype == ("f4" if case[0].itemsize <= 2 or case[0].dtype == "f4" else "f8"), case
        assert not found.attrs, case


def test_an_unsigned_fill_value_is_missing():
    encoding = {"dtype": "i2", "_Unsigned": "true", "_FillValue": -1, "scale_factor": 0.5}
    for version in 2, 3:
        dataset = xr.Dataset({"v": ("x", [10, np.nan, 30])})
        dataset.v.encoding = encoding
        dataset.to_zarr("set.zarr", mode="w", zarr_format=version)
        correlate("set.zarr/v", "out.npy")
        assert_array_equal(np.load("out.npy"), [10, np.nan, 30])


def test_small_steps_survive_a_large_offset():
    for version, dtype in (2, "i2"), (3, "i2"), (3, "f4"), (3, "f2"):
        source = store(np.arange(6, dtype=dtype), version, {"add_offset": 101325, "scale_factor": 0.001})
        correlate(source, "out.npy", [-1, 1, 0])
        assert_allclose(np.load("out.npy")[1:], np.full(5, 0.001, "f4"), rtol=1e-6, strict=True)


def test_a_zarr_2_fill_value_overrides_the_attribute():
    correlate(store(np.array([1, 2, 3], "i2"), 2, {"_FillValue": 1}, fill_value=2), "out.npy")
    assert_array_equal(np.load("out.npy"), [1, np.nan, 3])


def test_a_missing_value_past_the_type_is_not_infinity():
    correlate(store(np.array([1, np.inf], "f2"), 3, {"missing_value": 1e20}), "out.npy")
    assert_array_equal(np.load("out.npy"), [1, np.inf])


def test_a_scale_that_is_not_one_number_is_refused():
    for scale in [1, 2], "none":
        source = store(np.ones(3, "i2"), 3, {"scale_factor": scale})
        assert_refused("`scale_factor`", "stencil", input=source, output="out.npy", kernel={"weights": [1]})
        correlate(source, "out.npy", raw=True)


def test_attributes_that_no_longer_hold_are_dropped():
    for version in 2, 3:
        for raw in False, True:
            attributes = {"dtype": "bool", "valid_max": 1, "flag_values": [0, 1], "long_name": "land"}
            source = store(np.array([0, 0, 1, 0, 0], "i1"), version, attributes)
            result = correlate(source, "set.zarr/mean", [1 / 3] * 3, raw=raw)
            assert_allclose(opened("mean"), [0, 1 / 3, 1 / 3, 1 / 3, 0], rtol=1e-6)
            assert opened("mean").attrs == {"long_name": "land"}
            assert "dtype, valid_max, flag_values" in notes(result)
        assert not notes(copy(source, "set.zarr/same"))
        xr.testing.assert_identical(opened("same").rename("v"), opened("v"))


def test_a_plain_fill_value_does_not_become_missing_in_a_group():
    values = np.array([255, 255, 3, 255], "u1")
    zarr.create_array("plain.zarr", data=values, chunks=(2,), fill_value=255, zarr_format=2)
    copy("plain.zarr", "set.zarr/copied")
    correlate("plain.zarr", "set.zarr/computed")
    assert_array_equal(opened("copied"), values, strict=True)
    assert_array_equal(opened("computed"), values)


def test_packing_that_is_not_applied_is_noted():
    zarr.create_array("packed.zarr", data=np.eye(2), attributes={"scale_factor": 2.0})
    assert "packed" in notes(copy("packed.zarr", "out.npy"))


main(globals())
