"""Hands the parts of a job to a Dask client, or to any `concurrent.futures.Executor`."""

import os
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from itertools import islice
from typing import Any

from ._engine import Posed
from ._errors import InputError
from ._inputs import is_instance
from ._outcore import host
from ._progress import Display, Progress
from ._result import Result

# So that a worker has its next part at hand.
_PARTS_FOR_EACH_WORKER = 2
_POLL_SECONDS = 0.1

# By the name of each Dask worker in this process.
_one_part_at_a_time: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


def temporary_job(problem: Any) -> str:
    """A hidden folder beside the output, or beside the group that holds it."""
    output = problem.get("output") if hasattr(problem, "get") else None
    if not isinstance(output, str | os.PathLike):
        raise InputError("job: with `executor`, name the job's folder, or give the problem as a mapping with `output`")
    names = os.fsdecode(output).rstrip("/").split("/")
    store = next((index for index, name in enumerate(names) if name.lower().endswith(".zarr")), len(names) - 1)
    return "/".join([*names[:store], f".outcore-plan-{uuid.uuid4().hex}"])


def defaults(executor: Any) -> dict[str, int]:
    """How many workers there are, and each one's share of memory and cores."""
    cores, memory = host()
    if is_instance(executor, "distributed", "Client"):
        workers = executor.scheduler_info(n_workers=-1)["workers"].values()
        if not workers:
            return {}
        limits = [worker["memory_limit"] // 2 or memory // len(workers) for worker in workers]
        return {"workers": len(workers), "memory": min(limits), "cores": min(worker["nthreads"] for worker in workers)}
    if not isinstance(executor, Executor):
        wanted = "a Dask `Client` or a `concurrent.futures.Executor`"
        raise InputError(f"executor: this must be {wanted}, not a value of the type `{type(executor).__name__}`")
    # The standard pools have no public way to tell their size.
    if count := getattr(executor, "_max_workers", None):
        return {"workers": count, "memory": memory // count, "cores": max(1, cores // count)}
    return {}


def run(posed: Posed, executor: Any, progress: Progress, is_temporary: bool, force: bool) -> Result:
    """Plans the job or takes it up again, has the executor do each part that is not done, and finishes."""
    try:
        planned = posed.call("plan", progress, force=force, defaults=defaults(executor))
        if not hasattr(planned, "stages"):
            return planned
        status, started = posed.call("status"), time.monotonic()
        total, done = sum(stage["parts"] for stage in planned.stages), sum(stage["done"] for stage in planned.stages)
        most = _PARTS_FOR_EACH_WORKER * status.workers
        submit = _submitter(executor, posed)
        with Display(progress) as display:
            for stage, parts in enumerate(status.missing):
                futures = (submit(stage, part) for part in parts)
                for ended in _in_turn(futures, most, waits_on_failure=is_temporary):
                    done += ended
                    display.show("running", done / total)
        result = posed.call("run", force=force, worked=f"{time.monotonic() - started:.6f} s")
        display.report_the_end()
        return result
    finally:
        if is_temporary:
            posed.call("discard")


def _submitter(executor: Any, posed: Posed) -> Callable[[int, int], Future[None]]:
    if is_instance(executor, "distributed", "Client"):
        tasks = executor.get_executor(pure=False)
        return lambda stage, part: tasks.submit(_work_on_dask, posed, stage, part)
    return lambda stage, part: executor.submit(_work, posed, stage, part)


def _in_turn(futures: Iterable[Future[None]], most: int, waits_on_failure: bool) -> Iterator[int]:
    """Keeps at most so many futures open, and yields now and then how many more have ended."""
    unstarted, running = iter(futures), set[Future[None]]()
    try:
        while True:
            for future in islice(unstarted, most - len(running)):
                running.add(future)
            if not running:
                return
            ended, running = wait(running, _POLL_SECONDS, FIRST_COMPLETED)
            for future in ended:
                future.result()
            yield len(ended)
    finally:
        if waits_on_failure:
            # A part that went on after its job was discarded could leave files.
            wait(running)
        for future in running:
            future.cancel()


def _work(posed: Posed, stage: int, part: int) -> None:
    posed.call({"work": {"stage": stage, "part": part}})


def _work_on_dask(posed: Posed, stage: int, part: int) -> None:
    """A part takes all of its worker's cores and cap, however many threads that has."""
    from distributed import get_worker

    with _one_part_at_a_time[get_worker().address]:
        _work(posed, stage, part)
