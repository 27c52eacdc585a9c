"""The Python package against the command and Dask. Usage: package.py FOLDER CASE..., with a release wheel installed."""

import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import zarr
from harness import Bench, Timing, main
from scipy import ndimage

import outcore

SIDE, CHUNK, CAP = 512, 64, "256 MiB"
GAUSSIAN = {"gaussian": {"sigma": 2}}


def create(path: Path | str) -> Any:
    return zarr.create_array(path, shape=(SIDE,) * 3, dtype="float32", chunks=(CHUNK,) * 3)


def volume(bench: Bench) -> Path:
    """Counts as from a camera, in zarr-python's default codec, zstd."""
    path, random = bench.folder / "in.zarr", np.random.default_rng(1)
    array = create(path)
    for start in range(0, SIDE, CHUNK):
        array[start : start + CHUNK] = random.integers(900, 1100, (CHUNK, SIDE, SIDE))
    return path


def stencil(output: str, source: str, machine: str) -> None:
    outcore.stencil(source, output, kernel=GAUSSIAN, memory=CAP, machine=machine)


def smooth(block: Any) -> Any:
    return ndimage.gaussian_filter(block, 2)


def gaussian(output: str, source: str, machine: str) -> None:
    outcore.map_overlap(smooth, source, output, depth=8, memory=CAP, machine=machine)


def nothing(output: str, source: str, machine: str) -> None:
    outcore.map_overlap(lambda block: block, source, output, depth=8, memory=CAP, machine=machine)


def rechunk(output: str, source: str, machine: str) -> None:
    outcore.rechunk(source, output, memory=CAP, machine=machine)


def dask(output: str, source: str, side: int) -> None:
    array = da.from_zarr(source, chunks=(side,) * 3)
    da.store(array.map_overlap(smooth, depth=8, boundary="reflect", dtype="float32"), create(output), lock=False)


def ours(bench: Bench, name: str, source: Path) -> Timing:
    timing = bench.peer(name, [source, bench.machine], [source], bench.folder / "out.zarr", 3600)
    assert timing
    return timing


def row(rounds: Sequence[tuple[Timing, Timing]]) -> list[str]:
    """The median times and the highest peaks of two that took turns, and the ratio of the times."""
    one, other = (
        Timing(statistics.median(timing.seconds for timing in side), max(timing.peak_bytes for timing in side), "")
        for side in zip(*rounds, strict=True)
    )
    return [str(one), str(other), f"{one.seconds / other.seconds:.2f}"]


def kernel_case(bench: Bench) -> list[str]:
    source, output = volume(bench), bench.folder / "out.zarr"
    problem = {"kind": "stencil", "input": source, "kernel": GAUSSIAN, "memory": CAP}
    return row(
        [(ours(bench, "stencil", source), bench.outcore(problem, [source], output)) for _ in range(bench.rounds)]
    )


def gaussian_case(bench: Bench) -> list[str]:
    source, output = volume(bench), bench.folder / "dask.zarr"

    def theirs(side: int) -> Timing:
        timing = bench.peer("dask", [source, side], [source], output, 3600)
        assert timing
        return timing

    best = min([64, 128, 256], key=lambda side: theirs(side).seconds)
    print(f"Dask is best at {best}", file=sys.stderr)
    cells = row([(ours(bench, "gaussian", source), theirs(best)) for _ in range(bench.rounds)])
    planes = [np.asarray(zarr.open_array(path)[CHUNK]) for path in (bench.folder / "out.zarr", output)]
    assert np.array_equal(planes[0], planes[1])
    return cells


def nothing_case(bench: Bench) -> list[str]:
    source = volume(bench)
    return row([(ours(bench, "nothing", source), ours(bench, "rechunk", source)) for _ in range(bench.rounds)])


def import_case(bench: Bench) -> list[str]:
    """With the module that the first call imports."""
    script = "import numpy, time; t = time.perf_counter(); import outcore._fields; print(time.perf_counter() - t)"
    times = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(bench.rounds)]
    return [f"{statistics.median(times) * 1000:.0f} ms", "", ""]


if __name__ == "__main__":
    cases = {"kernel": kernel_case, "gaussian": gaussian_case, "nothing": nothing_case, "import": import_case}
    main(
        cases,
        {peer.__name__: peer for peer in (stencil, gaussian, nothing, rechunk, dask)},
        ["Case", "outcore", "Against", "Ratio"],
    )
