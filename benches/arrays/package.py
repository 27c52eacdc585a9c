"""The Python package against the command and Dask. It needs a release wheel to be installed."""

import os
import signal
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

import dask.array as da
import numpy as np
import package_calls as ours
from data import camera_volume, create_zarr, read_zarr
from harness import CAP, MIB, Bench, Table, Timing, log, ratio

import outcore

CUBE, LEVEL = (64, 64, 64), 3


def volume(bench: Bench, planes: int) -> Path:
    return camera_volume(bench.folder / "in.zarr", bench.scaled(planes, CUBE[0]), CUBE, LEVEL)


def dask_gaussian(output: str, source: str, side: int) -> None:
    array = da.from_zarr(source, chunks=(side,) * 3)
    smooth = array.map_overlap(ours.smooth, depth=ours.DEPTH, boundary="reflect", dtype="float32")
    da.store(smooth, create_zarr(output, array.shape, CUBE, "float32", LEVEL), lock=False)


def row(one: Timing, other: Timing, at_most: float) -> list[str]:
    return [str(one), str(other), ratio(one.seconds / other.seconds, at_most=at_most)]


def kernel_case(bench: Bench) -> list[str]:
    source, output = volume(bench, 128), bench.folder / "out.zarr"
    problem = {"kind": "stencil", "input": source, "kernel": ours.GAUSSIAN}
    timings = bench.in_turns(
        package=lambda: bench.peer(ours.stencil, [source, bench.machine], [source], output),
        command=lambda: bench.outcore(problem, [source], output),
    )
    return row(timings["package"], timings["command"], 1.03)


def gaussian_case(bench: Bench) -> list[str]:
    source, output, theirs = volume(bench, 256), bench.folder / "out.zarr", bench.folder / "theirs.zarr"
    dask = bench.best(dask_gaussian, [[source, side] for side in (128, 256, 64)], [source], theirs)
    if not dask:
        return ["peers were left out"]
    # Our whole process gets a quarter of Dask's peak.
    interpreter = bench.time([sys.executable, ours.__file__], [], output).peak_bytes
    memory = max(dask.peak_bytes // 4 - interpreter, 48 * MIB)
    timing = bench.peer(ours.gaussian, [source, bench.machine, memory], [source], output)
    # The last of Dask's runs may have been stopped, so the check is against SciPy.
    assert np.array_equal(read_zarr(output, 0), ours.smooth(read_zarr(source, np.s_[: ours.DEPTH + 1]))[0])
    return [*row(timing, dask, 1), ratio(timing.peak_bytes / dask.peak_bytes, at_most=0.25)]


def nothing_case(bench: Bench) -> list[str]:
    source, output = volume(bench, 256), bench.folder / "out.zarr"
    timings = bench.in_turns(
        nothing=lambda: bench.peer(ours.nothing, [source, bench.machine], [source], output),
        rechunk=lambda: bench.peer(ours.rechunk, [source, bench.machine], [source], output),
    )
    return row(timings["nothing"], timings["rechunk"], 1.3)


def against_target(seconds: float, target: float) -> list[str]:
    return [f"{seconds * 1000:.0f} ms", f"{target * 1000:.0f} ms", ratio(seconds / target, at_most=1)]


def import_case(_: Bench) -> list[str]:
    """With the modules that the first call imports."""
    timed = "t = time.perf_counter(); import outcore._engine; print(time.perf_counter() - t)"
    times = [float(subprocess.check_output([sys.executable, "-c", f"import numpy, time; {timed}"])) for _ in range(9)]
    return against_target(statistics.median(times), 0.05)


def seconds_to_stop(source: Path, output: Path, after: float) -> float:
    started = time.perf_counter()
    threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        outcore.stencil(source, output, kernel=ours.GAUSSIAN, steps=8, memory=CAP)
    except KeyboardInterrupt:
        return time.perf_counter() - started - after
    raise AssertionError("the run ended before it was interrupted")


def interrupt_case(bench: Bench) -> list[str]:
    source = volume(bench, 256)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    times = [seconds_to_stop(source, bench.folder / "out.zarr", tenths / 10) for tenths in range(1, 14, 2)]
    log(f"stopped after {np.round(times, 3)} s")
    return against_target(max(times), 0.2)


CASES = {
    "Built-in Gaussian, against the command": kernel_case,
    "SciPy's Gaussian, against Dask": gaussian_case,
    "A function that does nothing, against `rechunk`": nothing_case,
    "`import outcore`, against its target": import_case,
    "Ctrl-C, against its target": interrupt_case,
}
TABLES = [Table("python", ["Case", "The package", "Against", "Ratio of times", "Ratio of peaks"], CASES)]
