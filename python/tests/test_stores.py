"""Buckets, on an S3 server that the tests start on the loopback address."""

import importlib.util
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr
from obstore.store import S3Store

import outcore

SERVER = Path(__file__).parents[2] / "tests/ecosystem/s3.py"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's `weed` is not installed")
    spec = importlib.util.spec_from_file_location("s3", SERVER)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    with module.Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def use_keys(server, monkeypatch):
    """Leaves the environment with this server, and with its keys or none."""

    def use(keys=True):
        environment = server.environment(keys=keys)
        for name in os.environ.keys() - environment.keys():
            monkeypatch.delenv(name)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)

    use()
    return use


def test_a_dataset_goes_to_a_bucket_and_from_there_to_another(server, use_keys, weather):
    storage = {"endpoint": server.endpoint}
    outcore.rechunk(weather, "s3://data/maps.zarr", chunks={"time": 8}, storage=storage)
    result = outcore.rechunk("s3://data/maps.zarr", "s3://public/series.zarr", chunks={"time": -1}, storage=storage)
    assert result.output == "s3://public/series.zarr"
    xr.testing.assert_identical(result.open(), weather)


def test_an_executor_finds_a_job_by_the_storage_of_its_problem(server, use_keys, monkeypatch, rng):
    values, storage = rng.random((40, 30)), {"endpoint": server.endpoint}
    # The same server, which has no bucket of this name.
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"{server.endpoint}/elsewhere")
    with ThreadPoolExecutor(2) as pool:
        result = outcore.rechunk(values, "s3://data/by-storage.zarr", chunks=[8, 8], storage=storage, executor=pool)
    np.testing.assert_array_equal(result.open()[:], values)


def test_a_job_and_its_function_work_in_a_bucket(server, use_keys, rng):
    values = rng.random((40, 30))
    outcore.rechunk(values, "s3://data/job/in.zarr", chunks=[8, 8])
    with ThreadPoolExecutor(2) as pool:
        result = outcore.map_overlap(np.sin, "s3://data/job/in.zarr", "s3://data/job/out.zarr", 1, executor=pool)
    np.testing.assert_array_equal(result.open()[:], np.sin(values))
    # By objects, since SeaweedFS goes on listing a folder that has been emptied.
    assert {key.split("/")[2] for key in server.files.find("data/job")} == {"in.zarr", "out.zarr"}


def by_fsspec(server, **options):
    options |= {"endpoint_url": server.endpoint, "skip_instance_cache": True}
    return zarr.storage.FsspecStore.from_url("s3://public/held.zarr", options, read_only=True)


def by_obstore(server, **options):
    plain_http = {"allow_http": True}
    store = S3Store("public", prefix="held.zarr", endpoint=server.endpoint, client_options=plain_http, **options)
    return zarr.storage.ObjectStore(store, read_only=True)


@pytest.mark.parametrize(
    ("store", "has_keys", "is_native"),
    [
        (by_fsspec, True, True),
        (lambda server: by_fsspec(server, anon=True), True, True),
        (lambda server: by_fsspec(server, anon=True), False, True),
        (lambda server: by_obstore(server, skip_signature=True), False, True),
        (lambda server: by_fsspec(server, **server.options()), False, False),
    ],
    ids=["keys", "anonymous beside keys", "anonymous", "obstore", "keys of its own"],
)
def test_a_zarr_array_is_read_by_the_engine_if_that_can_reach_it(
    server, use_keys, store, has_keys, is_native, monkeypatch
):
    outcore.rechunk(np.arange(20), "s3://public/held.zarr", chunks=[8], force=True)
    use_keys(has_keys)
    slices, get = [], zarr.Array.__getitem__
    monkeypatch.setattr(zarr.Array, "__getitem__", lambda array, box: slices.append(box) or get(array, box))
    assert outcore.rechunk(zarr.open_array(store(server), mode="r"), "out.npy").open().tolist() == list(range(20))
    assert (not slices) == is_native


def test_a_stores_settings_do_not_reach_another_url(server, use_keys):
    outcore.rechunk(np.arange(20), "s3://public/held.zarr", chunks=[8], force=True)
    array = zarr.open_array(by_fsspec(server, anon=True), mode="r")
    assert outcore.rechunk(array, "s3://data/signed.zarr").open()[:].tolist() == list(range(20))


def test_a_refusal_is_an_error(server, use_keys):
    outcore.rechunk(np.arange(20), "s3://data/private.zarr")
    use_keys(False)
    with pytest.raises(outcore.Error, match="403"):
        outcore.rechunk("s3://data/private.zarr", "out.npy")
    assert os.listdir() == []
