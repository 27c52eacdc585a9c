"""Whatever Python can read."""

import os
from pathlib import Path

import dask.array as da
import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr

import outcore


class Sliceable:
    def __init__(self, values, cut=lambda piece: piece):
        self.values, self.shape, self.dtype, self.cut = values, values.shape, values.dtype, cut

    def __getitem__(self, box):
        return self.cut(self.values[box])


def in_hdf5(values):
    return h5py.File("in.h5", "w").create_dataset("x", data=values, chunks=(7, 50, 40), compression="gzip")


def mapped(values):
    np.save("in.npy", values)
    return np.load("in.npy", mmap_mode="r")


HOLDERS = {
    "numpy": lambda values: values,
    "fortran": np.asfortranarray,
    "big-endian": lambda values: values.astype(">f4"),
    "strided": lambda values: np.repeat(values, 2, axis=1)[:, ::2],
    "mapped": mapped,
    "path": lambda values: Path(mapped(values).filename),
    "h5py": in_hdf5,
    "dask": lambda values: da.from_array(values, chunks=(13, 100, 60)),
    "zarr in memory": lambda values: zarr.create_array({}, data=values, chunks=(9, 90, 50)),
    "zarr on disk": lambda values: zarr.create_array("in.zarr", name="a/x", data=values, chunks=(9, 90, 50)),
    "xarray": xr.DataArray,
    "sliceable": Sliceable,
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_any_array_is_an_input(holder, rng):
    values = rng.random((40, 130, 110), "float32")
    result = outcore.rechunk(HOLDERS[holder](values), Path("out.npy"), axes=[2, 0, 1], memory="40MiB")
    np.testing.assert_array_equal(result.open(), values.transpose(2, 0, 1))


@pytest.mark.parametrize(
    "values",
    [
        np.array(3.5),
        np.zeros((0, 3)),
        np.array([True, False]),
        np.array([1 + 2j]),
        np.array(["a", "größe"]),
        np.array(["2020-02-29", "NaT"], "datetime64[s]"),
        np.array([(1, 2.5)], [("n", ">i2"), ("x", "f8")]),
    ],
    ids=lambda values: f"{values.dtype} {values.shape}",
)
def test_any_type_of_fixed_size_is_copied(values):
    outcore.rechunk(values, "out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), values.astype(values.dtype.newbyteorder("=")), strict=True)


def test_zarr_on_disk_is_read_without_python(monkeypatch):
    array = zarr.create_array("in.zarr", name="x", data=np.arange(6), chunks=(2,))
    with monkeypatch.context() as patch:
        patch.setattr(zarr.Array, "__getitem__", None)
        outcore.rechunk(array, "array.npy")
        outcore.rechunk(zarr.open_group("in.zarr"), "group.zarr")
    assert np.load("array.npy").tolist() == zarr.open("group.zarr/x")[:].tolist() == list(range(6))


def through_netcdf(dataset, **options):
    dataset.to_netcdf("in.nc", encoding={"t2m": {"dtype": "int16", "scale_factor": 0.02, "_FillValue": -1}})
    return xr.open_dataset("in.nc", **options)


DATASETS = {
    "in memory": lambda dataset: dataset,
    "dask": lambda dataset: dataset.chunk(time=10),
    "lazy and packed": through_netcdf,
    "a lazy selection": lambda dataset: through_netcdf(dataset, chunks={"time": 7}).isel(time=slice(5, None, 3)),
    "no leap days": lambda dataset: dataset.convert_calendar("noleap"),
    "with gaps": lambda dataset: dataset.assign(t2m=dataset.t2m.where(dataset.t2m > 275)),
}


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("source", DATASETS)
def test_a_dataset_keeps_all_that_xarray_shows(source, zarr_format, weather):
    dataset = DATASETS[source](weather)
    copy = outcore.rechunk(dataset, "out.zarr", chunks={"time": -1, "lat": 2}, zarr_format=zarr_format).open()
    xr.testing.assert_identical(copy, dataset.compute())
    assert copy.t2m.encoding["chunks"][:2] == (dataset.sizes["time"], 2)


def test_a_data_array_keeps_its_coordinates(weather):
    xr.testing.assert_identical(outcore.rechunk(weather.t2m, "named.zarr").open().t2m, weather.t2m)
    nameless = weather.t2m.rename(None)
    xr.testing.assert_equal(outcore.rechunk(nameless, "nameless.zarr").open()["data"], nameless)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_group_in_another_store_is_a_dataset(zarr_format, weather):
    store = zarr.storage.MemoryStore()
    weather.t2m[0, 0, 0] = np.nan
    encoding = {"t2m": {"dtype": "int16", "scale_factor": 0.02, "_FillValue": -1}}
    weather.to_zarr(store, zarr_format=zarr_format, encoding=encoding)
    copy = outcore.rechunk(zarr.open_group(store), "out.zarr").open()
    xr.testing.assert_identical(copy, xr.open_zarr(store, chunks=None))


def test_values_are_those_that_slicing_gives(weather):
    weather.t2m[3, 2, 1] = np.nan
    unpacked = through_netcdf(weather).t2m.values
    with netCDF4.Dataset("in.nc") as file:
        np.testing.assert_allclose(outcore.rechunk(file["t2m"], "out.npy").open(), unpacked, rtol=1e-6)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.array([{}, 1]), "Python objects"),
        (np.ma.masked_equal([1, 2], 2), "masked"),
        (Sliceable(np.arange(4), lambda piece: piece[:1]), r"shape \(1,\), in place of int64 of the shape \(4,\)"),
        ([1, 2, 3], "^input: "),
    ],
)
def test_what_cannot_be_read_is_refused(value, message):
    with pytest.raises(outcore.InputError, match=message):
        outcore.rechunk(value, "out.npy")
    assert os.listdir() == []


def test_an_exception_in_reading_comes_out_as_itself():
    with pytest.raises(ZeroDivisionError):
        outcore.rechunk(Sliceable(np.arange(4), lambda piece: piece if len(piece) == 1 else 1 / 0), "out.zarr")
    assert os.listdir() == []


def test_the_file_behind_an_array_is_never_written():
    with pytest.raises(outcore.InputError, match="inputs are never written"):
        outcore.rechunk(mapped(np.arange(4)), "in.npy", force=True)


def test_arrays_whose_coordinates_differ_are_not_combined(weather):
    t2m, difference = weather.t2m, {"formula": "a - b"}
    flipped = t2m.sortby("lat", ascending=False)
    with pytest.raises(outcore.InputError, match="fields.b: its coordinate `lat` differs from that of fields.a"):
        outcore.stencil({"a": t2m, "b": flipped}, "out.npy", kernel=difference)
    with pytest.raises(outcore.InputError, match="inputs.1: its coordinate `time` differs"):
        outcore.map_overlap(np.subtract, [t2m[1:], t2m[:-1]], "out.npy", depth=0)

    by_position = outcore.stencil({"a": t2m, "b": flipped.variable}, "out.npy", kernel=difference)
    np.testing.assert_array_equal(by_position.open(), t2m.values - flipped.values)
    thirds = t2m.assign_coords(lat=t2m.lat / 3)
    narrow = thirds.assign_coords(lat=thirds.lat.astype("float32"))
    assert not outcore.stencil({"a": thirds, "b": narrow}, "same.npy", kernel=difference).open().any()
