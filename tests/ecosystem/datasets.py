"""Whole datasets: what xarray and an OME reader see in our output is what they see in the input."""

import json
import os
import subprocess

import h5py
import iris_sample_data
import ngff_zarr
import numpy as np
import pandas as pd
import scipy.ndimage
import xarray as xr
import zarr
from harness import assert_refused, attempt, copy, correlate, main, notes


def month(number):
    first = pd.Timestamp(2001, number, 1)
    time = pd.date_range(first, periods=first.days_in_month)
    random = np.random.default_rng(number)
    t2m = random.normal(280, 9, (len(time), 9, 12))
    t2m[:, 0, :3] = np.nan
    return xr.Dataset(
        {
            "t2m": (("time", "lat", "lon"), t2m, {"units": "K"}),
            "tp": (("time", "lat", "lon"), random.random(t2m.shape, "float32")),
            "land": (("lat", "lon"), np.arange(108).reshape(9, 12) % 3 == 0),
            "time_bnds": (("time", "bnds"), np.stack([time, time + pd.Timedelta(days=1)], 1)),
            "height": ((), 2.0, {"units": "m"}),
        },
        {
            "time": ("time", time, {"bounds": "time_bnds"}),
            "lat": np.linspace(-40, 40, 9),
            "lon": np.arange(12, dtype="float32"),
            "zone": ("lat", np.array([f"Zone é{'x' * row}" for row in range(9)], object)),
        },
        {"title": "A year", "levels": [1, 2]},
    )


def write_month(number, path):
    packed = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32767, "zlib": True}
    time = {"units": f"days since 2001-{number:02}-01"}
    month(number).to_netcdf(path, encoding={"t2m": packed, "time": time})


def solve(command, *extra, **fields):
    with open("problem.json", "w") as file:
        json.dump({"kind": "rechunk", "memory": "128 MiB", **fields}, file)
    arguments = [os.environ["OUTCORE"], command, "problem.json", *extra, "--json"]
    return subprocess.run(arguments, text=True, capture_output=True)


def test_twelve_months_become_time_series():
    for number in range(1, 13):
        write_month(number, f"month{number}.nc")
    paths = [f"month{number}.nc" for number in range(1, 13)]
    expected = xr.open_mfdataset(paths, data_vars="minimal", coords="minimal", compat="override")
    for version in (2, 3):
        chunks = {"time": 100, "lat": 4, "lon": 5}
        result = copy({"files": "month*.nc", "along": "time"}, "year.zarr", chunks=chunks, zarr_format=version)
        xr.testing.assert_identical(xr.open_zarr("year.zarr", consolidated=True), expected)
        group = zarr.open_group("year.zarr")
        assert (group["t2m"].dtype, group["t2m"].chunks, group["time"].chunks) == ("int16", (100, 4, 5), (365,))
        assert set(result["scheme"]["arrays"]) == set(expected.variables) - {"zone"}
        assert result["measured"]["peak_memory_bytes"] <= result["metrics"]["peak_memory_bytes"]


def test_zarr_to_zarr_between_versions_and_into_shards():
    for source in (2, 3):
        month(1).to_zarr(f"in{source}.zarr", zarr_format=source)
        expected = xr.open_zarr(f"in{source}.zarr")
        shards = {"chunks": {"time": 5, "lon": 4}, "shards": {"time": 10, "lon": -1}}
        for fields in ({}, {"zarr_format": 5 - source}, shards, {"chunks": [31, 2, 2], "compressor": "gzip"}):
            copy(f"in{source}.zarr", "out.zarr", **fields)
            xr.testing.assert_identical(xr.open_zarr("out.zarr", consolidated=True), expected)
            xr.testing.assert_identical(xr.open_zarr("out.zarr", consolidated=False), expected)


def test_real_files():
    for name in ("ostia_monthly.nc", "rotated_pole.nc", "atlantic_profiles.nc", "A1B_north_america.nc"):
        path = os.path.join(iris_sample_data.path, name)
        copy(path, "out.zarr")
        xr.testing.assert_identical(xr.open_zarr("out.zarr"), xr.open_dataset(path))


def test_subgroups():
    tree = xr.DataTree.from_dict(
        {"/": month(1), "a/b": xr.Dataset({"v": ("n", [1, 2])}), "c": xr.Dataset(attrs={"k": 1})}
    )
    tree.to_netcdf("tree.nc")
    for version in (2, 3):
        copy("tree.nc", "out.zarr", zarr_format=version)
        xr.testing.assert_identical(xr.open_datatree("out.zarr", consolidated=True), xr.open_datatree("tree.nc"))
    with h5py.File("plain.h5", "w") as file:
        file["scan/data"] = np.arange(6).reshape(2, 3)
    copy("plain.h5/scan", "out.zarr")
    np.testing.assert_array_equal(xr.open_zarr("out.zarr")["data"], np.arange(6).reshape(2, 3))


def test_variables_axes_and_dtype():
    month(1).to_netcdf("in.nc")
    copy("in.nc", "out.zarr", variables=["tp"], dtype="float64", axes=["lon", "lat", "time"])
    expected = xr.open_dataset("in.nc")[["tp", "time_bnds"]]
    expected["tp"] = expected["tp"].astype("float64").transpose("lon", "lat", "time")
    found = xr.open_zarr("out.zarr")
    xr.testing.assert_identical(found, expected)
    assert (found["tp"].dtype, found["lon"].dtype) == ("float64", "float32")


def test_a_stencil_works_on_some_and_carries_the_rest():
    write_month(1, "in.nc")
    source = xr.open_dataset("in.nc")
    weights = np.array([0.25, 0.5, 0.25]).reshape(3, 1, 1)
    result = correlate("in.nc", "out.zarr", weights.tolist(), variables=["t2m"])
    found = xr.open_zarr("out.zarr")
    np.testing.assert_allclose(found["t2m"], scipy.ndimage.correlate(source["t2m"].values, weights), rtol=1e-6)
    xr.testing.assert_identical(found.drop_vars("t2m"), source.drop_vars("t2m"))
    assert list(result["scheme"]["arrays"]) == ["t2m"] and "land" in result["scheme"]["copies"]


def test_one_variable_is_filtered_and_keeps_its_coordinates():
    write_month(1, "in.nc")
    correlate("in.nc", "out.zarr", [[[1]]], variables="t2m", others="drop")
    found, expected = xr.open_zarr("out.zarr"), xr.open_dataset("in.nc")["t2m"]
    xr.testing.assert_allclose(found["t2m"], expected)
    assert "time" in found.coords and "tp" not in found and "land" not in found
    assert_refused("needs `variables`", "rechunk", input="in.nc", output="out.zarr", others="drop")
    assert_refused("a pattern goes in a mapping", "rechunk", input="*.nc", output="out.zarr")


def test_an_ome_image_with_labels_stays_one():
    random = np.random.default_rng(0)
    pixels = random.integers(0, 999, (8, 16, 16), "uint16")
    for path, data in (("in.zarr", pixels), ("in.zarr/labels/cells", (pixels > 900).astype("uint8"))):
        image = zarr.open_group(path, mode="a", zarr_format=2)
        levels = []
        for level in range(2):
            step = 2**level
            image.create_array(str(level), data=data[::step, ::step, ::step], chunks=(1, 8, 8))
            levels.append({"path": str(level), "coordinateTransformations": [{"type": "scale", "scale": [step] * 3}]})
        axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
        image.attrs["multiscales"] = [{"version": "0.4", "name": "scan", "axes": axes, "datasets": levels}]
    image.attrs["image-label"] = {"version": "0.4"}
    zarr.open_group("in.zarr/labels", mode="a", zarr_format=2).attrs["labels"] = ["cells"]

    copy("in.zarr", "three.zarr", chunks={"z": 4, "y": 4, "x": 4}, shards={"z": 8, "y": -1, "x": -1})
    assert zarr.open_array("three.zarr/0").shards == (8, 16, 16)
    assert zarr.open_group("three.zarr/labels").attrs["ome"] == {"version": "0.5", "labels": ["cells"]}
    copy("three.zarr", "two.zarr", zarr_format=2)
    assert dict(zarr.open_group("two.zarr").attrs) == dict(zarr.open_group("in.zarr").attrs)
    for path in ("three.zarr", "two.zarr"):
        np.testing.assert_array_equal(
            ngff_zarr.from_ngff_zarr(path, validate=True).images[1].data, pixels[::2, ::2, ::2]
        )
        labels = ngff_zarr.from_ngff_zarr(f"{path}/labels/cells", validate=True)
        np.testing.assert_array_equal(labels.images[0].data, pixels > 900)


def test_force_replaces_only_a_group_as_we_wrote_it():
    month(1).to_zarr("in.zarr")
    month(2).to_zarr("theirs.zarr")
    assert_refused("did not write whole", "rechunk", input="in.zarr", output="theirs.zarr")
    assert_refused("this is an input", "rechunk", input="in.zarr", output="in.zarr/copy.zarr")
    copy("in.zarr", "ours.zarr")
    assert "pass --force" in solve("run", input="in.zarr", output="ours.zarr").stderr
    copy("theirs.zarr", "ours.zarr")
    xr.Dataset({"extra": ("n", [1])}).to_zarr("ours.zarr", mode="a")
    assert_refused("has changed since", "rechunk", input="in.zarr", output="ours.zarr")
    assert xr.open_zarr("ours.zarr").sizes["time"] == 28


def test_a_failure_in_a_late_array_leaves_nothing():
    month(1).to_zarr("in.zarr")
    with open("in.zarr/tp/c/0/0/0", "r+b") as chunk:
        chunk.truncate(9)
    assert_refused("corrupt", "rechunk", input="in.zarr", output="out.zarr")
    assert os.listdir() == ["in.zarr"]


def test_mistakes_are_named():
    month(1).to_netcdf("in.nc")
    assert_refused("no dimension `tiem`", "rechunk", input="in.nc", output="out.zarr", chunks={"tiem": 1})
    assert_refused("no variable has 4 axes", "rechunk", input="in.nc", output="out.zarr", chunks=[1, 1, 1, 1])
    assert_refused("no variable `t3m`", "rechunk", input="in.nc", output="out.zarr", variables=["t3m"])
    assert_refused("in.nc/t2m", "rechunk", input="in.nc", output="out.npy")
    assert_refused("not one array", "rechunk", input="in.nc/t2m", output="out.zarr", variables=["t2m"])
    ending = attempt("rechunk", input="in.nc", output="out.zarr", memory="1 MiB")
    need = json.loads(ending.stdout)["reasons"][0]["need"]
    assert attempt("rechunk", input="in.nc", output="out.zarr", memory=need - 1).returncode == 1
    assert notes(copy("in.nc", "out.zarr", memory=need)) == ""


def test_a_written_scheme_is_replayed_array_by_array():
    month(1).to_netcdf("in.nc")
    fields = {"input": "in.nc", "chunks": {"time": 8}}
    best = json.loads(solve("solve", **fields).stdout)
    alone = [
        json.loads(solve("solve", input=f"in.nc/{name}", output="a.zarr").stdout) for name in best["scheme"]["arrays"]
    ]
    assert best["metrics"]["bytes_read"] == sum(result["metrics"]["bytes_read"] for result in alone)
    assert json.loads(solve("frontier", "--points", "2", **fields).stdout)["points"]

    def verify():
        with open("scheme.json", "w") as file:
            json.dump(best, file, indent=1)
        return solve("verify", "scheme.json", **fields)

    assert json.loads(verify().stdout)["objective"]["value"] == best["objective"]["value"]
    best["scheme"]["arrays"]["tp"]["passes"][0]["block"] = [3, 9, 12]
    assert json.loads(verify().stdout)["verification"]["violations"][0]["message"].startswith("`tp`: ")
    best["scheme"]["arrays"]["tp"]["passes"][0]["buffers"] = 7
    line = json.dumps(best, indent=1).split('"buffers": 7')[0].count("\n") + 1
    assert f"scheme.json:{line}: scheme.arrays.tp.passes.0.buffers: " in verify().stderr
    del best["scheme"]["arrays"]["tp"]
    assert "no scheme for `tp`" in verify().stderr


if __name__ == "__main__":
    main(globals())
