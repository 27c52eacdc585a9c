"""Times outcore, its peers and the limit: each run in a process of its own, from a cold page cache until it is synced.

As a program, this is the process of one peer.
"""

import importlib
import json
import math
import os
import shutil
import signal
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

MIB = 1 << 20
CORES = len(os.sched_getaffinity(0))
CAP = "256 MiB"
# No run is waited for longer than this.
MOST_SECONDS = 60
# What a peer's process may take to start, on top of the time that it is given.
START_SECONDS = 2


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int = 0
    stdout: str = ""
    # A few words on how it came about, such as a peer's setting.
    remark: str = ""

    def __str__(self) -> str:
        peak = f", {self.peak_bytes / MIB:.0f} MiB" if self.peak_bytes else ""
        return f"{self.seconds:.2f} s{peak}" + (f" ({self.remark})" if self.remark else "")

    @property
    def result(self) -> Any:
        """What outcore printed."""
        return json.loads(self.stdout)

    @property
    def predicted(self) -> str:
        seconds = self.result["objective"]["value"]
        return f"{seconds:.2f} s ({seconds / self.seconds - 1:+.0%})"


def median(timings: Sequence[Timing]) -> Timing:
    """The median time, with the highest peak."""
    seconds, peak = statistics.median(each.seconds for each in timings), max(each.peak_bytes for each in timings)
    return replace(timings[0], seconds=seconds, peak_bytes=peak)


def ratio(value: float, at_most: float | None = None, at_least: float | None = None) -> str:
    """A cell with a ratio, and whether it meets its target."""
    text, target = f"{value:.2f}" if value < 10 else f"{value:.0f}", at_most or at_least
    if target is None:
        return text
    is_met = value <= target if at_most else value >= target
    return f"{text} (target {target:g}: {'met' if is_met else '**missed**'})"


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def files(path: Path) -> Iterator[Path]:
    return (file for file in [path, *path.rglob("*")] if file.is_file())


def stored_bytes(*paths: Path) -> int:
    return sum(file.stat().st_size for path in paths for file in files(path))


def evict(path: Path) -> None:
    """Drops a file or a folder from the page cache, once it is synced."""
    for file in files(path):
        with file.open("rb") as handle:
            os.posix_fadvise(handle.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def sync(path: Path) -> None:
    subprocess.run(["sync", "--file-system", path] if path.is_dir() else ["sync", path], check=True)


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Bench:
    """A folder on the disk under test, and the command line's choices."""

    folder: Path
    binary: Path
    machine: str
    rounds: int
    peer_seconds: float
    scale: float

    def scaled(self, length: int, multiple: int = 1) -> int:
        """The length of an array's one axis that shrinks in a trial."""
        return min(length, max(math.ceil(length * self.scale / multiple) * multiple, 32))

    def measure_host(self) -> None:
        """Has `machine: host` measure the disk now, and not in the first run that is timed."""
        problem = {"kind": "rechunk", "input": {"shape": [1], "dtype": "uint8"}, "machine": self.machine}
        command: list[str | Path] = [self.binary, "solve", "-"]
        text = json.dumps({**problem, "output": str(self.folder / "none.npy")})
        subprocess.run(command, input=text, text=True, check=True, stdout=subprocess.DEVNULL, cwd=self.folder)

    def time(
        self, command: Sequence[str | Path], inputs: Sequence[Path], output: Path, limit: float = MOST_SECONDS
    ) -> Timing:
        """Runs a command for up to `limit` seconds. Its output stays until the next run."""
        remove(output)
        sync(self.folder)
        for path in inputs:
            evict(path)
        # A child's peak counts its parent's at the fork, so it is started by a small program in between.
        peak, start = self.folder / "peak", time.perf_counter()
        measured = ["/usr/bin/time", "--format=%M", f"--output={peak}", *command]
        with subprocess.Popen(measured, stdout=subprocess.PIPE, text=True, process_group=0) as process:
            timer = threading.Timer(limit, os.killpg, (process.pid, signal.SIGKILL))
            timer.start()
            stdout = process.communicate()[0]
            timer.cancel()
        seconds = time.perf_counter() - start
        if seconds >= limit:
            raise OutOfTime(f"{command} took over {limit:.0f} s")
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command, stdout)
        return Timing(seconds, 1024 * int(peak.read_text()), stdout)

    def outcore(
        self, problem: Mapping[str, object], inputs: Sequence[Path], output: Path, *flags: str | Path
    ) -> Timing:
        """Runs a problem, under the usual cap and machine unless it names its own."""
        path = self.folder / "problem.json"
        whole = {"memory": CAP, "machine": self.machine, "output": output, **problem}
        path.write_text(json.dumps(whole, default=str))
        return self.time([self.binary, "run", path, "--json", *flags], inputs, output)

    def peer(
        self,
        function: Callable[..., object],
        arguments: Sequence[object],
        inputs: Sequence[Path],
        output: Path,
        limit: float = MOST_SECONDS,
    ) -> Timing:
        """Calls a module's function with the output's path and the arguments, and syncs the output.

        Imports are not timed. A function that returns a float has timed itself.
        """
        call = json.dumps([function.__module__, function.__name__, output, arguments], default=str)
        timing = self.time([sys.executable, __file__, call], inputs, output, limit)
        return Timing(float(timing.stdout.split()[-1]), timing.peak_bytes)

    def best(
        self,
        function: Callable[..., object],
        settings: Sequence[Sequence[object]],
        inputs: Sequence[Path],
        output: Path,
    ) -> Timing | None:
        """A peer at the fastest of its settings, which differ in their last argument, or None if peers are left out.

        Each setting is run once, and stopped when it falls behind. The best has more rounds while time is left.
        """
        if not self.peer_seconds:
            return None
        deadline, best = time.monotonic() + self.peer_seconds, settings[0]
        timings = [self.peer(function, best, inputs, output)]
        log(f"{function.__name__} at {best[-1]}: {timings[0]}")
        for arguments in settings[1:]:
            try:
                timing = self.peer(function, arguments, inputs, output, timings[0].seconds + START_SECONDS)
            except OutOfTime:
                log(f"{function.__name__} at {arguments[-1]}: slower")
                continue
            log(f"{function.__name__} at {arguments[-1]}: {timing}")
            if timing.seconds < timings[0].seconds:
                best, timings = arguments, [timing]
        while len(timings) < self.rounds and time.monotonic() < deadline:
            timings.append(self.peer(function, best, inputs, output))
        runs = f"{len(timings)} runs" if len(timings) > 1 else "1 run"
        return replace(median(timings), remark=f"at {best[-1]}, {runs}" if len(settings) > 1 else runs)

    def in_turns(self, **sides: Callable[[], Timing]) -> dict[str, Timing]:
        """Each side's median, over rounds in which they take turns."""
        rounds = []
        for _ in range(self.rounds):
            rounds.append({name: side() for name, side in sides.items()})
            log(", ".join(f"{name} {timing}" for name, timing in rounds[-1].items()))
        return {name: median([each[name] for each in rounds]) for name in sides}


@dataclass(frozen=True)
class Table:
    """A case gets an empty folder, and returns the cells that follow its label."""

    name: str
    columns: Sequence[str]
    cases: Mapping[str, Callable[[Bench], list[str]]]


def call_peer(module: str, name: str, output: str, arguments: Sequence[object]) -> float:
    function = getattr(importlib.import_module(module), name)
    start = time.perf_counter()
    own_time = function(output, *arguments)
    if isinstance(own_time, float):
        return own_time
    sync(Path(output))
    return time.perf_counter() - start


if __name__ == "__main__":
    print(call_peer(*json.loads(sys.argv[1])))
