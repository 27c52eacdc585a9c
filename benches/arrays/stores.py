"""A copy from bucket to bucket, with and without latency. It starts SeaweedFS's `weed`, from the PATH."""

import os
import sys
import time
from itertools import count
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import tensorstore as ts
import zarr
from harness import Bench, Table, Timing, ratio

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/ecosystem"))
from s3 import Proxy, Server  # noqa: E402

LATENCY = 0.03
CHUNK = (1, 512, 512)
SOURCE = "s3://data/in.zarr"


def tensorstore_copy(_: str, endpoint: str, name: str, concurrency: int) -> float:
    start = time.perf_counter()
    context = ts.Context({"s3_request_concurrency": {"limit": concurrency}})

    def spec(path: str) -> dict[str, Any]:
        signing = {"aws_region": "us-east-1", "aws_credentials": {"type": "environment"}}
        # Otherwise a conditional HEAD comes before each write, which it repeats for ever against SeaweedFS.
        options = signing | {"use_conditional_write": True}
        store = {"driver": "s3", "bucket": "data", "path": f"{path}/", "endpoint": endpoint} | options
        return {"driver": "zarr3", "kvstore": store}

    source = ts.open(spec("in.zarr"), context=context).result()
    ts.open(spec(name), context=context, create=True, schema=source.schema).result().write(source).result()
    return time.perf_counter() - start


def copy(bench: Bench) -> list[str]:
    length, names, nothing = bench.scaled(512), (f"out{number}.zarr" for number in count()), bench.folder / "nothing"
    values = np.random.default_rng(1).random((32, *CHUNK[1:]), "float32")
    with Server(bench.folder / "server") as server, Proxy(server) as proxy:
        shape, options = (length, *CHUNK[1:]), server.options()
        source = zarr.create_array(
            SOURCE, shape=shape, chunks=CHUNK, dtype="float32", compressors=None, storage_options=options
        )
        for start in range(0, length, len(values)):
            source[start : start + len(values)] = values[: length - start]

        def check(name: str) -> None:
            output = zarr.open_array(f"s3://data/{name}", mode="r", storage_options=options)
            assert np.array_equal(output[-1], source[-1])

        def ours(latency: float) -> Timing:
            proxy.latency, name = latency, next(names)
            machine = {"base": "cloud-vm", "cores": len(os.sched_getaffinity(0))}
            problem = {"kind": "rechunk", "input": SOURCE, "output": f"s3://data/{name}", "machine": machine}
            timing = bench.outcore(problem, [], nothing)
            check(name)
            return timing

        def theirs() -> Timing:
            proxy.latency, name = LATENCY, next(names)
            timing = bench.peer(tensorstore_copy, [proxy.endpoint, name, 64], [], nothing)
            check(name)
            return timing

        with mock.patch.dict(os.environ, server.environment(proxy.endpoint), clear=True):
            times = bench.in_turns(quick=lambda: ours(0), slow=lambda: ours(LATENCY), peer=theirs)
    quick, slow, peer = times.values()
    kept, against_peer = quick.seconds / slow.seconds, slow.seconds / peer.seconds
    return [str(quick), str(slow), ratio(kept, at_least=0.8), str(peer), ratio(against_peer, at_most=1)]


COLUMNS = ["Case", "No latency", "30 ms", "Speed kept", "tensorstore, 30 ms", "outcore / tensorstore"]
TABLES = [Table("stores", COLUMNS, {"Copy of 1 MiB chunks": copy})]
