"""A problem as the engine takes it: fields in JSON, and beside them what only Python can read or call."""

import json
import os
from collections.abc import Mapping
from functools import partial
from typing import Any

from . import _outcore
from ._blocks import prepare
from ._errors import InputError
from ._fields import plain, replace_arrays
from ._inputs import Arrays, check_aligned, is_array, is_dataset
from ._progress import Display, Progress, in_notebook
from ._result import Result
from ._stores import with_locations


class Posed:
    """It can be pickled for a worker if its arrays and its function can."""

    def __init__(self, problem: Any, scheme: Any = None, job: Any = None) -> None:
        self._scheme = plain(_scheme_file(scheme))
        self._job = None if job is None else _from_anywhere(job)
        # By their keys, each with whether its coordinates go along.
        self._arrays: dict[str, tuple[Any, bool]] = {}
        self._func = None
        if isinstance(problem, Mapping):
            problem = with_locations(problem, self._job)
            # `map_overlap` and `apply_along` pose the kind `apply`, whose schemes are only ever the solver's.
            if scheme is None and problem.get("kind") == "apply" and "func" in problem:
                self._func = problem.pop("func")
            problem = replace_arrays(problem, partial(self._take, plain(problem.get("output"), "output")))
            combined = ("fields.", "inputs.")
            check_aligned({key: value for key, (value, _) in self._arrays.items() if key.startswith(combined)})
        self.fields = plain(problem)
        if self._job and self._func:
            from ._fingerprints import of_function

            self.fields["func"] = of_function(self._func)

    def _take(self, output: Any, key: str, value: Any) -> Any:
        if not is_array(value) and not is_dataset(value):
            return value
        if is_dataset(value) and key != "input":
            raise InputError(f"{key}: this takes one array, not a dataset")
        # Only a Zarr group has room for coordinates.
        keeps_coordinates = key == "input" and isinstance(output, str) and output.rstrip("/").lower().endswith(".zarr")
        self._arrays[key] = value, keeps_coordinates
        if not self._job:
            return f"<{type(value).__name__}>"

        from ._fingerprints import of_arrays

        return f"<{type(value).__name__} {of_arrays(Arrays(value, keeps_coordinates))}>"

    def call(self, command: Any, progress: Progress = False, **settings: Any) -> Result:
        """`command` and `settings` are those of the engine's `embed` module."""
        request = {
            "command": command,
            "problem": self.fields,
            "scheme": self._scheme,
            "job": self._job,
            "settings": plain(settings),
            "timeline": in_notebook(),
        }
        arrays = [Arrays(*value).supplied_at(key) for key, value in self._arrays.items()]
        function = None if self._func is None else partial(prepare, self._func)
        with Display(progress) as display:
            reply = _outcore.call(json.dumps(request), arrays, function, display.show)
        result = Result(*reply, storage=self.fields.get("storage") if isinstance(self.fields, dict) else None)
        if result.output is not None:
            display.report_the_end()
        return result


def _from_anywhere(job: Any) -> str:
    """A worker may have another current folder."""
    if not isinstance(job, str | os.PathLike) or not job:
        raise InputError("job: this must be the path or the URL of a folder")
    name = os.fsdecode(job)
    return name if "://" in name else os.path.join(os.getcwd(), name)


def _scheme_file(scheme: Any) -> Any:
    if isinstance(scheme, Result):
        return {"kind": scheme.kind, "scheme": scheme.scheme}
    return {"scheme": scheme} if isinstance(scheme, Mapping) and "scheme" not in scheme else scheme
