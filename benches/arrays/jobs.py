"""Jobs against plain runs, the planning of a petabyte, and the replay's scaling curve."""

import json
import os
import queue
import subprocess
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from data import random_zarr
from harness import CAP, Bench, Table, Timing, ratio, remove

TIMES, MAP = 8192, (256, 256)
PROBLEMS: dict[str, dict[str, object]] = {
    "A corner turn": {"kind": "rechunk", "chunks": [-1, 16, 16]},
    "A Gaussian": {"kind": "stencil", "kernel": {"gaussian": {"sigma": 1}}},
    "A mean over time": {"kind": "reduce", "statistic": "mean", "window": [-1, 1, 1]},
}
PETABYTE = {"shape": [250_000, 25_000, 40_000], "dtype": "float32", "chunks": [1, 2500, 4000]}
PLANS: dict[str, dict[str, object]] = {
    "A corner turn": {"kind": "rechunk", "chunks": [-1, 5, 5]},
    "A Gaussian": PROBLEMS["A Gaussian"],
    "A mean over time": PROBLEMS["A mean over time"],
}
Case = Callable[[Bench], list[str]]


def maps(bench: Bench) -> Path:
    return random_zarr(bench.folder / "in.zarr", (bench.scaled(TIMES, 32), *MAP), (32, *MAP), "f4")


def count_parts(result: Any) -> str:
    return " + ".join(f"{stage['parts']:,}" for stage in result["stages"])


def call(*command: str | Path, text: str | None = None) -> Any:
    return json.loads(subprocess.run(command, input=text, text=True, check=True, stdout=subprocess.PIPE).stdout)


def overhead_case(fields: Mapping[str, object]) -> Case:
    def case(bench: Bench) -> list[str]:
        source, output, folder = maps(bench), bench.folder / "out.zarr", bench.folder / "job"
        problem = {**fields, "input": source}

        def as_job() -> Timing:
            remove(folder)
            return bench.outcore(problem, [source], output, "--job", folder)

        timings = bench.in_turns(plain=lambda: bench.outcore(problem, [source], output), job=as_job)
        plain, job = timings["plain"], timings["job"]
        return [count_parts(job.result), str(plain), str(job), ratio(job.seconds / plain.seconds, at_most=1.1)]

    return case


def two_workers(output: str, binary: str, problem: Mapping[str, object]) -> None:
    folder = Path(output).with_name("job")
    remove(folder)
    text = json.dumps({**problem, "output": output})
    stages = call(binary, "job", "new", "-", folder, "--json", text=text)["stages"]
    free_cores: queue.Queue[int] = queue.Queue()
    for core in sorted(os.sched_getaffinity(0))[:2]:
        free_cores.put(core)

    def work(stage: int, part: int) -> None:
        core = free_cores.get()
        call("taskset", "-c", str(core), binary, "job", "work", folder, f"--stage={stage}", f"--part={part}", "--json")
        free_cores.put(core)

    with ThreadPoolExecutor(2) as pool:
        for index, stage in enumerate(stages):
            list(pool.map(work, [index] * stage["parts"], range(stage["parts"])))
    call(binary, "job", "finish", folder, "--json")


def workers_case(fields: Mapping[str, object]) -> Case:
    def case(bench: Bench) -> list[str]:
        source, output = maps(bench), bench.folder / "out.zarr"
        problem = {**fields, "input": source, "memory": CAP}
        shared = {**problem, "workers": 2, "machine": {"base": bench.machine, "cores": 1}}
        timings = bench.in_turns(
            plain=lambda: bench.outcore(problem, [source], output),
            workers=lambda: bench.peer(two_workers, [bench.binary, shared], [source], output),
        )
        plain, workers = timings["plain"].seconds, timings["workers"].seconds
        return [f"{plain:.2f} s", f"{workers:.2f} s", ratio(workers / plain, at_most=1.15)]

    return case


def planning_case(fields: Mapping[str, object]) -> Case:
    def case(bench: Bench) -> list[str]:
        problem = {**fields, "input": PETABYTE, "memory": "16 GiB", "workers": 1000}
        start = time.perf_counter()
        result = call(bench.binary, "solve", "-", "--json", text=json.dumps(problem))
        return [count_parts(result), ratio(time.perf_counter() - start, at_most=5)]

    return case


def scaling_case(workers: int) -> Case:
    def case(bench: Bench) -> list[str]:
        source = {"shape": [100_000, 2500, 4000], "dtype": "float32", "chunks": [1, 2500, 4000]}
        problem = {"kind": "rechunk", "input": source, "chunks": [-1, 10, 10], "memory": "4 GiB", "workers": workers}

        def replayed(machine: Mapping[str, object]) -> Any:
            text = json.dumps({**problem, "machine": machine})
            result = call(bench.binary, "solve", "-", "--json", "--max-events=1e9", text=text)
            assert result["verification"]["verdict"] == "passed"
            return result

        alone, shared = replayed({}), replayed({"shared": {"read": "100 GB/s", "write": "50 GB/s"}})
        time, bound = alone["objective"]["value"], alone["objective"]["bound"]
        return [count_parts(alone), f"{time:,.0f} s", f"{bound / time:.0%}", f"{shared['objective']['value']:,.0f} s"]

    return case


TABLES = [
    Table(
        "jobs",
        ["Case", "Parts", "Plain", "`--job`", "Ratio"],
        {name: overhead_case(fields) for name, fields in PROBLEMS.items()},
    ),
    Table(
        "job-workers",
        ["Case", "One run on two cores", "Two workers", "Ratio"],
        {name: workers_case(fields) for name, fields in PROBLEMS.items()},
    ),
    Table("job-planning", ["Case", "Parts", "Seconds"], {name: planning_case(plan) for name, plan in PLANS.items()}),
    Table(
        "job-scaling",
        ["Workers", "Parts", "Time", "Efficiency", "Time on shared storage"],
        {f"{workers:,}": scaling_case(workers) for workers in [1, 4, 16, 64, 256, 1024]},
    ),
]
