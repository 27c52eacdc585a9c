"""Runs as jobs: resumed, and shared among the workers of an executor."""

import json
import multiprocessing
import os
import signal
import sys
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr
from distributed import Client, LocalCluster, WorkerPlugin
from scipy import ndimage

import outcore

# So slow a disk makes even these small jobs worth cutting into parts.
SLOW = {"cores": 1, "disk": {"read": "10 kB/s", "write": "10 kB/s"}}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    workers = {"n_workers": 2, "threads_per_worker": 2, "memory_limit": "1GiB"}
    folder = tmp_path_factory.mktemp("dask")
    with LocalCluster(**loopback, **workers, local_directory=folder) as cluster, Client(cluster) as client:
        yield client


class OneAtATime(Executor):
    """Does each part as it is submitted, and fails after so many."""

    def __init__(self, most=1000):
        self.most, self.done = most, 0

    def submit(self, function, *arguments):
        future = Future()
        if self.done < self.most:
            future.set_result(function(*arguments))
            self.done += 1
        else:
            future.set_exception(ConnectionError("the worker is gone"))
        return future


CALLS = {
    "rechunk": (partial(outcore.rechunk, axes=[1, 0]), np.transpose),
    "stencil": (partial(outcore.stencil, kernel={"max": {"size": 3}}), lambda x: ndimage.maximum_filter(x, 3)),
    "reduce": (partial(outcore.reduce, window=[2, 1], statistic="sum"), lambda x: x[::2] + x[1::2]),
    "matmul": (partial(outcore.matmul, np.tri(48), chunks=[8, 8]), lambda x: np.tri(48) @ x),
    "map_overlap": (
        partial(outcore.map_overlap, lambda block: np.roll(block, 1, 0), depth=[1, 0], boundary="wrap"),
        lambda x: np.roll(x, 1, 0),
    ),
    "apply_along": (
        partial(outcore.apply_along, lambda block: block.cumsum(0), axes=0, chunks=[-1, 4]),
        lambda x: x.cumsum(0),
    ),
}


@pytest.mark.parametrize("kind", CALLS)
def test_each_kind_runs_on_dask(kind, client, rng):
    values, (call, in_memory) = rng.random((48, 40)), CALLS[kind]
    result = call(zarr.create_array("in.zarr", data=values, chunks=(8, 8)), "out.zarr", executor=client, machine=SLOW)
    np.testing.assert_allclose(result.open()[:], in_memory(values), err_msg=str(result))
    assert result.stages[-1]["done"] == result.stages[-1]["parts"] > 1
    assert sorted(os.listdir()) == ["in.zarr", "out.zarr"]


def test_a_dataset_runs_on_dask(client, weather):
    weather.to_netcdf("in.nc")
    for name, source in {"path": "in.nc", "lazy": xr.open_dataset("in.nc"), "memory": weather}.items():
        result = outcore.rechunk(source, f"{name}.zarr", chunks={"lat": 2}, executor=client, machine=SLOW)
        xr.testing.assert_identical(result.open(), weather)
    doubled = outcore.map_overlap(lambda block: 2 * block, weather[["t2m"]], "twice.zarr", 0, executor=client).open()
    xr.testing.assert_equal(doubled.t2m, 2 * weather.t2m)


def test_a_clusters_figures_are_the_defaults(client):
    assert "2 workers" in repr(outcore.rechunk(np.ones(9), "out.zarr", executor=client, dry_run=True))
    assert os.listdir() == []
    outcore.rechunk(np.ones(9), "out.zarr", executor=client, job="job")
    plan = json.loads(Path("job/plan.json").read_text())
    assert (plan["workers"], plan["memory_bytes"], plan["cores"]) == (2, 512 << 20, 2)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_worker_is_killed_in_each_stage_and_each_holds_its_cap(client, folder, rng):
    class Killer(WorkerPlugin):
        """Kills the worker that is first to have files of a part of each stage, and notes what each part adds."""

        def setup(self, worker):
            import threading
            import time

            from outcore import _executors

            def mebibytes(name):
                return int(Path("/proc/self/status").read_text().split(name)[1].split()[0]) / 1024

            def kill_when_writing(stage, has_ended):
                while not has_ended.is_set():
                    if any(folder.glob(".outcore-job-*/**/.outcore-draft-*")):
                        try:
                            (folder / f"killed-{stage}").touch(exist_ok=False)
                        except FileExistsError:
                            return
                        os.kill(os.getpid(), signal.SIGKILL)
                    time.sleep(0.002)

            def watched(posed, stage, part):
                has_ended = threading.Event()
                threading.Thread(target=kill_when_writing, args=(stage, has_ended)).start()
                # This resets the process's peak.
                Path("/proc/self/clear_refs").write_text("5")
                before = mebibytes("VmRSS:")
                self.work(posed, stage, part)
                has_ended.set()
                (folder / f"added-{stage}-{part}").write_text(str(mebibytes("VmHWM:") - before))

            self.work, _executors._work = _executors._work, watched

        def teardown(self, worker):
            sys.modules["outcore._executors"]._work = self.work

    values = rng.random((128, 256, 256))
    zarr.create_array("maps.zarr", data=values, chunks=(1, 256, 256), compressors=None)
    client.register_plugin(Killer(), name="killer")
    try:
        machine = {"cores": 1, "disk": {"read": "100 MB/s", "write": "100 MB/s"}}
        job = {"chunks": [-1, 16, 16], "memory": "40MiB", "machine": machine, "job": "job", "executor": client}
        result = outcore.rechunk("maps.zarr", "series.zarr", **job)
    finally:
        client.wait_for_workers(2)
        client.unregister_worker_plugin("killer")
    np.testing.assert_array_equal(result.open()[:], values)
    assert len(result.stages) == len(list(folder.glob("killed-*"))) == 2
    added = [float(path.read_text()) for path in folder.glob("added-*")]
    assert len(added) >= sum(stage["parts"] for stage in result.stages) - 2 and 4 < max(added) <= 40, added
    assert not list(folder.glob("**/.outcore-*")) and not (folder / "job/scratch").exists()


@pytest.mark.parametrize(
    "pool", [ThreadPoolExecutor, partial(ProcessPoolExecutor, mp_context=multiprocessing.get_context("spawn"))]
)
def test_a_standard_pool_is_an_executor(pool, rng):
    values, shares = rng.random((48, 40)), []
    with pool(2) as executor:
        job = {"chunks": [8, 8], "machine": SLOW, "executor": executor, "progress": shares.append}
        result = outcore.map_overlap(np.sin, values, "out.zarr", 0, **job)
    np.testing.assert_array_equal(result.open()[:], np.sin(values))
    assert "2 workers" in repr(result) and os.listdir() == ["out.zarr"]
    assert result.measured["seconds"] >= result.measured["worker_time_seconds"] / 2
    assert shares == sorted(shares) and any(0 < share < 1 for share in shares) and shares[-1] == 1


def interrupted_job(func, source):
    job = {"output": "out.zarr", "depth": 1, "chunks": [8, 8], "machine": SLOW, "job": "job"}
    with pytest.raises(ConnectionError):
        outcore.map_overlap(func, source, **job, executor=OneAtATime(1))
    assert not os.path.exists("out.zarr")
    return job


@pytest.mark.parametrize("executor", [None, OneAtATime(), ThreadPoolExecutor(3)], ids=["here", "same", "another"])
def test_a_job_goes_on_from_where_it_stopped(executor, rng):
    values = rng.random((48, 40))
    job = interrupted_job(np.sin, values)
    result = outcore.map_overlap(np.sin, values, **job, executor=executor)
    np.testing.assert_array_equal(result.open()[:], np.sin(values))
    if isinstance(executor, OneAtATime):
        assert executor.done == result.stages[0]["parts"] - 1


def test_a_job_is_not_resumed_with_other_values_or_another_function(rng):
    def times(factor):
        return lambda block: block * factor

    values = rng.random((48, 40))
    job, changed = interrupted_job(times(2), values), values.copy()
    changed[20, 20] = 0
    for func, source, key in [
        (times(2), changed, "input"),
        (times(3), values, "func"),
        (lambda block: block + 2, values, "func"),
    ]:
        with pytest.raises(outcore.InputError, match=f"^{key}: this has changed"):
            outcore.map_overlap(func, source, **job)
    np.testing.assert_array_equal(outcore.map_overlap(times(2), values.copy(), **job).open()[:], 2 * values)


def test_a_job_is_not_resumed_with_another_lazy_selection(rng):
    xr.DataArray(rng.random((48, 2, 40))).to_netcdf("in.nc")
    lazy = xr.open_dataarray("in.nc").variable
    job = interrupted_job(abs, lazy[:, 0])
    with pytest.raises(outcore.InputError, match=r"^input: this has changed"):
        outcore.map_overlap(abs, lazy[:, 1], **job)
    np.testing.assert_array_equal(outcore.map_overlap(abs, lazy[:, 0], **job).open()[:], lazy[:, 0])


def test_an_exception_on_a_worker_comes_out_as_itself_and_leaves_nothing(client):
    def refuse_the_last(block):
        if block.max() == 69_999:
            raise OverflowError
        return block

    with pytest.raises(OverflowError, match="on the block"):
        job = {"chunks": [10_000], "machine": SLOW, "executor": client}
        outcore.map_overlap(refuse_the_last, np.arange(70_000), "out.zarr", 0, **job)
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"executor": "dask"}, outcore.InputError, "^executor: "),
        ({"job": "job", "scratch": "."}, outcore.InputError, "^scratch: "),
        ({"executor": OneAtATime(), "memory": 1}, outcore.InfeasibleError, "^memory: "),
        ({"executor": ThreadPoolExecutor(2), "output": "out.npy"}, outcore.InputError, "^output: .*Zarr"),
    ],
)
def test_a_wrong_job_is_an_error_and_leaves_nothing(keywords, error, message):
    with pytest.raises(error, match=message):
        outcore.rechunk(**{"input": np.ones(9), "output": "out.zarr"} | keywords)
    assert os.listdir() == []
