"""The commands, for a problem of any kind."""

import json
import os
from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from typing import Any, Literal, TypeAlias

from . import _outcore
from ._errors import InfeasibleError
from ._progress import Display, Progress, in_notebook
from ._result import Result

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
    return _call("solve", problem, None, {**settings, "max_events": max_events}, progress)


def verify(problem: Problem, scheme: Scheme, *, max_events: int | None = None, progress: Progress = None) -> Result:
    """Replays a scheme, and calls no solver. `scheme` is a result, its `scheme`, or a scheme file's fields or path.

    >>> problem = {"kind": "rechunk", "input": {"shape": [8, 8], "dtype": "int16"}, "chunks": [4, 4]}
    >>> outcore.verify(problem, {"passes": [{"block": [3, 8], "buffers": 1}]}).status
    'rejected'
    """
    return _call("verify", problem, scheme, {"max_events": max_events}, progress)


def frontier(problem: Problem, *, points: int = 20, progress: Progress = None) -> Result:
    """Finds what more memory would buy. Along the result's `points`, memory rises and the objective falls.

    >>> problem = {"kind": "rechunk", "input": {"shape": [4000, 4000], "dtype": "float32"}, "chunks": [4000, 10]}
    >>> least, *_, most = outcore.frontier(problem).points
    >>> least["objective"]["value"] > most["objective"]["value"]
    True
    """
    return _call("frontier", problem, None, {"points": points}, progress)


def run(
    problem: Problem,
    scheme: Scheme | None = None,
    *,
    force: bool = False,
    scratch: FilePath | None = None,
    dry_run: bool = False,
    progress: Progress = None,
) -> Result:
    """Finds the best scheme, or takes `scheme`, replays it, and does the job.

    The problem's `memory` is what the call may add to the process's resident size. `force` replaces an output that
    exists, `scratch` is a folder for scratch files, and `dry_run` stops after the replay. `progress` is `True`,
    `False`, or a function that is given the share that is done; by default it shows in terminals and notebooks.

    >>> outcore.run({"kind": "rechunk", "input": np.eye(2), "output": "eye.npy"}).open().tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    if dry_run:
        return _call("solve" if scheme is None else "verify", problem, scheme, {}, progress)
    result = _call("run", problem, scheme, {"force": force, "scratch": scratch}, progress)
    if result.output is not None:
        return result
    faults = result.reasons or result.verification["violations"]
    message = "; ".join(f"{fault['rule']}: {fault['message']}" for fault in faults)
    raise InfeasibleError(message, faults[0].get("need"), faults[0].get("limit"))


def _call(
    command: str, problem: Problem, scheme: Scheme | None, settings: dict[str, Any], progress: Progress
) -> Result:
    # NumPy comes in with this, and the command does without it.
    from ._blocks import prepare
    from ._fields import plain, take_arrays

    fields, arrays = take_arrays(problem)
    # `map_overlap` and `apply_along` pose the kind `apply`, whose schemes are only ever the solver's.
    has_function = scheme is None and isinstance(fields, dict) and fields.get("kind") == "apply" and "func" in fields
    function = partial(prepare, fields.pop("func")) if has_function else None
    if isinstance(scheme, Result):
        scheme = {"kind": scheme.kind, "scheme": scheme.scheme}
    elif isinstance(scheme, Mapping) and "scheme" not in scheme:
        scheme = {"scheme": scheme}
    request = {
        "command": command,
        "problem": plain(fields),
        "scheme": plain(scheme),
        "settings": plain(settings),
        "timeline": in_notebook(),
    }
    display = Display(progress)
    try:
        result = Result(*_outcore.call(json.dumps(request), arrays, function, display.show))
    finally:
        display.clear()
    if result.output is not None:
        display.report_the_end()
    return result
