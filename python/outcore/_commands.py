"""The commands, for a problem of any kind."""

import os
from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from ._errors import InfeasibleError, InputError
from ._progress import Progress
from ._result import Result

if TYPE_CHECKING:
    from ._engine import Posed

FilePath: TypeAlias = str | os.PathLike[str]
Problem: TypeAlias = Mapping[str, Any] | FilePath
Scheme: TypeAlias = Result | Mapping[str, Any] | FilePath


def solve(
    problem: Problem,
    *,
    engine: Literal["search", "milp", "both"] | None = None,
    time_limit: float | str | timedelta | None = None,
    max_steps: int | None = None,
    seed: int | None = None,
    max_events: int | None = None,
    progress: Progress = None,
) -> Result:
    """Finds the best scheme, and replays it. An infeasible problem is a result, with `reasons`.

    `problem` is a mapping of fields or the path of a file. The keywords are the command's flags, and a `time_limit`
    that is a number is in seconds.

    >>> problem = {"kind": "halo", "shape": [512, 512], "depth": 1, "ranks": 4, "point_time": "2 ns"}
    >>> outcore.solve(problem).status
    'optimal'
    """
    if isinstance(time_limit, timedelta):
        time_limit = time_limit.total_seconds()
    if time_limit is not None and not isinstance(time_limit, str):
        time_limit = f"{time_limit} s"
    settings = {"engine": engine, "time_limit": time_limit, "max_steps": max_steps, "seed": seed}
    return _pose(problem).call("solve", progress, **settings, max_events=max_events)


def verify(problem: Problem, scheme: Scheme, *, max_events: int | None = None, progress: Progress = None) -> Result:
    """Replays a scheme, and calls no solver. `scheme` is a result, its `scheme`, or a scheme file's fields or path.

    >>> problem = {"kind": "rechunk", "input": {"shape": [8, 8], "dtype": "int16"}, "chunks": [4, 4]}
    >>> outcore.verify(problem, {"passes": [{"block": [3, 8], "buffers": 1}]}).status
    'rejected'
    """
    return _pose(problem, scheme).call("verify", progress, max_events=max_events)


def frontier(problem: Problem, *, points: int = 20, progress: Progress = None) -> Result:
    """Finds what more memory would buy. Along the result's `points`, memory rises and the objective falls.

    >>> problem = {"kind": "rechunk", "input": {"shape": [4000, 4000], "dtype": "float32"}, "chunks": [4000, 10]}
    >>> least, *_, most = outcore.frontier(problem).points
    >>> least["objective"]["value"] > most["objective"]["value"]
    True
    """
    return _pose(problem).call("frontier", progress, points=points)


def run(
    problem: Problem,
    scheme: Scheme | None = None,
    *,
    force: bool = False,
    scratch: FilePath | None = None,
    dry_run: bool = False,
    progress: Progress = None,
    job: FilePath | None = None,
    executor: Any = None,
) -> Result:
    """Finds the best scheme, or takes `scheme`, replays it, and does the job.

    The problem's `memory` is what the call may add to the process's resident size. `force` replaces an output that
    exists, `scratch` is a folder for scratch files, and `dry_run` stops after the replay. `progress` is `True`,
    `False`, or a function that is given the share that is done; by default it shows in terminals and notebooks.

    With `job`, a folder or a URL, the same call goes on from where an earlier one stopped. `executor` is a Dask
    `Client` or any `concurrent.futures.Executor`, whose workers then do the job's parts, each within `memory`.

    >>> outcore.run({"kind": "rechunk", "input": np.eye(2), "output": "eye.npy"}).open().tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    if scratch is not None and (job is not None or executor is not None):
        raise InputError("scratch: a job keeps its scratch in its own folder, which `job` names")
    if executor is not None:
        from . import _executors

    if dry_run:
        defaults = {} if executor is None else _executors.defaults(executor)
        return _pose(problem, scheme).call("solve" if scheme is None else "verify", progress, defaults=defaults)
    if executor is None:
        result = _pose(problem, scheme, job).call("run", progress, force=force, scratch=scratch)
    else:
        posed = _pose(problem, scheme, _executors.temporary_job(problem) if job is None else job)
        result = _executors.run(posed, executor, progress, is_temporary=job is None, force=force)
    if result.output is not None:
        return result
    faults = result.reasons or result.verification["violations"]
    message = "; ".join(f"{fault['rule']}: {fault['message']}" for fault in faults)
    raise InfeasibleError(message, faults[0].get("need"), faults[0].get("limit"))


def _pose(problem: Problem, scheme: Scheme | None = None, job: FilePath | None = None) -> "Posed":
    # NumPy comes in with this, and the command does without it.
    from ._engine import Posed

    return Posed(problem, scheme, job)
