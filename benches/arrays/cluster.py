"""Rechunking on a Dask cluster, by outcore and by Dask itself. It needs a release wheel to be installed."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import dask.array as da
import numpy as np
from data import create_zarr, read_zarr, temperatures
from distributed import Client, LocalCluster
from harness import CAP, CORES, Bench, Table, ratio, sync

import outcore

TIMES, SIDE, LEVEL = 2190, 10, 3


@contextmanager
def cluster(folder: Path) -> Iterator[Client]:
    """A worker process with one thread for each core, on the loopback address, with its imports done."""
    with (
        LocalCluster(
            n_workers=CORES,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=folder,
        ) as workers,
        Client(workers) as client,
    ):
        client.run(lambda: [import_module(name).__name__ for name in ("dask.array", "zarr", "outcore._executors")])
        yield client


def by_outcore(output: str, source: str) -> float:
    with cluster(Path(output).parent) as client:
        start = time.perf_counter()
        outcore.rechunk(source, output, chunks=[-1, SIDE, SIDE], memory=CAP, executor=client)
        return time.perf_counter() - start


def by_dask(output: str, source: str, setting: str) -> float:
    """The setting is the method, and the side of Dask's own chunks, which hold several of the output's."""
    method, side = setting.split()
    with cluster(Path(output).parent):
        start = time.perf_counter()
        series = da.from_zarr(source, chunks=(240, -1, -1)).rechunk((-1, int(side), int(side)), method=method)
        da.store(series, create_zarr(output, series.shape, (series.shape[0], SIDE, SIDE), "f4", LEVEL), lock=False)
        sync(Path(output))
        return time.perf_counter() - start


def series_case(bench: Bench) -> list[str]:
    source = temperatures(bench.folder / "in.zarr", bench.scaled(TIMES, 24))
    output, theirs = bench.folder / "out.zarr", bench.folder / "theirs.zarr"
    ours = bench.in_turns(ours=lambda: bench.peer(by_outcore, [source], [source], output))["ours"]
    assert np.array_equal(read_zarr(output, np.s_[:48]), read_zarr(source, np.s_[:48]))
    settings = [[source, setting] for setting in ("tasks 60", "p2p 60", "tasks 30")]
    dask = bench.best(by_dask, settings, [source], theirs)
    if not dask:
        return [f"{ours.seconds:.2f} s"]
    return [
        f"{ours.seconds:.2f} s",
        f"{dask.seconds:.2f} s ({dask.remark})",
        ratio(dask.seconds / ours.seconds, at_least=2),
    ]


TABLES = [Table("cluster", ["Case", "outcore", "Dask", "Times as fast"], {"Maps to series": series_case})]
