"""Times each task of a Dask computation, and writes the graph as node-link JSON for `placement`.

Run as a script, it records a small array computation into `dask.json`.
"""

import json
import time
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import dask
import dask.array as da
from dask.callbacks import Callback
from dask.sizeof import sizeof


def record(collection: Any, path: str) -> None:
    """Computes `collection` one task at a time. A task's memory is that of its inputs and its result."""
    sizes: dict[Hashable, int] = {}
    began: dict[Hashable, float] = {}
    nodes: list[dict[str, Any]] = []
    edges: list[dict[str, Any]] = []

    def before(key: Hashable, graph: Any, state: Any) -> None:
        began[key] = time.perf_counter()

    def after(key: Hashable, result: Any, graph: Any, state: Any, worker: Any) -> None:
        seconds = time.perf_counter() - began[key]
        sizes[key] = sizeof(result)
        # Data that the graph itself holds is no task.
        inputs = sorted((other for other in state["dependencies"][key] if other in sizes), key=str)
        memory = sizes[key] + sum(sizes[other] for other in inputs)
        nodes.append({"id": str(key), "time": seconds, "memory": memory})
        edges.extend({"source": str(other), "target": str(key), "size": sizes[other]} for other in inputs)

    with Callback(pretask=before, posttask=after):
        dask.compute(collection, scheduler="synchronous")
    Path(path).write_text(json.dumps({"directed": True, "nodes": nodes, "edges": edges}))


if __name__ == "__main__":
    x = da.random.default_rng(0).random((2000, 2000), chunks=500)
    record((x + x.T).mean(axis=0), "dask.json")
