"""How near the predictions of `machine: host` come to real runs, and whether other schemes beat the chosen one."""

import itertools
import json
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any

from data import camera_volume, random_npy, temperatures
from harness import CAP, Bench, Table, Timing, log, ratio, remove

Problem = dict[str, Any]

ARRAYS: dict[str, Callable[[Bench, Path], Path]] = {
    "plane.npy": lambda bench, path: random_npy(path, (bench.scaled(16384), 16384), "f8"),
    "half-plane.npy": lambda bench, path: random_npy(path, (bench.scaled(8192), 16384), "f8"),
    "cube.npy": lambda bench, path: random_npy(path, (bench.scaled(768), 512, 512), "f4"),
    "image.npy": lambda bench, path: random_npy(path, (bench.scaled(12288), 4096), "u1"),
    "square.npy": lambda bench, path: random_npy(path, (bench.scaled(5632),) * 2, "f8"),
    "tall.npy": lambda bench, path: random_npy(path, (bench.scaled(65536), 3072), "f4"),
    "maps.zarr": lambda bench, path: temperatures(path, bench.scaled(2928, 24)),
    "short-maps.zarr": lambda bench, path: temperatures(path, bench.scaled(1464, 24)),
    "volume.zarr": lambda bench, path: camera_volume(path, bench.scaled(512, 64), (64, 128, 128), 1),
}

CROSS = {"weights": [[0, 0.2, 0], [0.2, 0.2, 0.2], [0, 0.2, 0]]}
SERIES = {"chunks": [-1, 10, 10]}


def stencil(array: str, kernel: object, **fields: object) -> Problem:
    return {"kind": "stencil", "input": array, "kernel": kernel, **fields}


def rechunk(array: str, **fields: object) -> Problem:
    return {"kind": "rechunk", "input": array, **fields}


def reduce(array: str, statistic: object, window: list[int], **fields: object) -> Problem:
    return {"kind": "reduce", "input": array, "statistic": statistic, "window": window, **fields}


JOBS: dict[str, Problem] = {
    "Five points, 48 steps": stencil("plane.npy", CROSS, steps=48),
    "Five points, 40 steps, under 32 MiB": stencil("plane.npy", CROSS, steps=40, memory="32 MiB"),
    "A formula with `exp`": stencil("plane.npy", {"formula": "exp(-x) * x[1,0] + sin(x[0,1])"}),
    "Mean of 3³, 24 steps": stencil("cube.npy", {"mean": {"size": 3}}, steps=24),
    "Gaussian of sigma 12": stencil("cube.npy", {"gaussian": {"sigma": 12}}),
    "Median of 3³": stencil("cube.npy", {"median": {"size": 3}}),
    "Median of 25², uint8": stencil("image.npy", {"median": {"size": 25}}),
    "Gaussian of sigma 2, zstd": stencil("volume.zarr", {"gaussian": {"sigma": 2}}, dtype="uint16"),
    "Rolling mean, zstd": stencil("maps.zarr", {"mean": {"size": [25, 1, 1]}}),
    "Transpose of a `.npy` file": rechunk("plane.npy", axes=[1, 0]),
    "Rows to columns, under 64 MiB": rechunk("plane.npy", chunks=[-1, 64], memory="64 MiB"),
    "To chunks of 32 KiB": rechunk("cube.npy", chunks=[8, 32, 32]),
    "To Blosc": rechunk("plane.npy", chunks=[512, 512], compressor="blosc"),
    "Maps to series, zstd": rechunk("maps.zarr", **SERIES),
    "Cubes to planes, zstd": rechunk("volume.zarr", chunks=[1, -1, -1]),
    "Median over time": reduce("plane.npy", "median", [-1, 1]),
    "Quantile over time, zstd": reduce("maps.zarr", {"quantile": 0.9}, [-1, 1, 1]),
    "Median of 4 × 4": reduce("plane.npy", "median", [4, 4]),
    "Pyramid, zstd": reduce("volume.zarr", "mean", [2, 2, 2], levels=4, chunks=[64, 128, 128]),
    "Square product, float64": {"kind": "matmul", "left": "square.npy", "right": "square.npy"},
    "The same under 48 MiB": {"kind": "matmul", "left": "square.npy", "right": "square.npy", "memory": "48 MiB"},
    "Gram matrix, float32": {"kind": "matmul", "left": "tall.npy", "transpose": "left"},
}

errors: list[float] = []


@cache
def shared_folder(top: Path) -> tempfile.TemporaryDirectory[str]:
    """The jobs share their inputs, since making one takes as long as a job."""
    return tempfile.TemporaryDirectory(dir=top)


def run(bench: Bench, job: Problem, *flags: str | Path) -> Timing:
    """The time is the run's own, without the planning."""
    folder = Path(shared_folder(bench.folder.parent).name)
    inputs = {key: folder / job[key] for key in ("input", "left", "right") if key in job}
    for path in inputs.values():
        if not path.exists():
            ARRAYS[path.name](bench, path)
    is_zarr = "chunks" in job or any(path.suffix == ".zarr" for path in inputs.values())
    output = bench.folder / ("out.zarr" if is_zarr else "out.npy")
    timing = bench.outcore(job | inputs, list(inputs.values()), output, *flags)
    remove(output)
    return Timing(timing.result["measured"]["seconds"], stdout=timing.stdout)


def remove_inputs(bench: Bench) -> None:
    shared_folder(bench.folder.parent).cleanup()
    shared_folder.cache_clear()


def predicted(job: Problem, bench: Bench) -> list[str]:
    timing = run(bench, job)
    result = timing.result
    log(json.dumps({key: result.get(key) for key in ("scheme", "host")}))
    errors.append(abs(result["objective"]["value"] / timing.seconds - 1))
    return [str(timing), timing.predicted, f"{result['verification']['metrics']['simulated_seconds']:.2f} s"]


def summary(measure: Callable[[list[float]], float], target: float, bench: Bench) -> list[str]:
    remove_inputs(bench)
    error = measure(errors)
    return ["", f"{error:.0%} (target {target:.0%}: {'met' if error < target else '**missed**'})"]


def slabs(chosen: Problem) -> Iterable[Problem]:
    """Slabs of 1 to 32 MiB, with any number of buffers."""
    for rows, buffers in itertools.product([8, 16, 32, 64, 128, 256], [2, 3, 4, 8]):
        yield chosen | {"stream_axis": 0, "tile": [rows, 16384], "buffers": buffers}


def turns(_chosen: Problem) -> Iterable[Problem]:
    """Two passes, with blocks and pieces of several sizes."""
    for times, rows, piece in itertools.product([48, 96, 192], [10, 20], [1, 4, 8, 32]):
        blocks = [times, 181, 360], [1 << 20, rows, 180]
        yield {"passes": [{"block": block, "buffers": 2, "piece_bytes": piece << 20} for block in blocks]}


def against_others(job: Problem, others: Callable[[Problem], Iterable[Problem]], bench: Bench) -> list[str]:
    """Each other scheme runs once. The quickest three then take turns with the chosen one, since a run may be lucky."""
    result = run(bench, job).result
    job, chosen = job | result.get("host", {}), result["scheme"]
    file = bench.folder / "scheme.json"

    def timed(scheme: Problem) -> Timing:
        file.write_text(json.dumps({"kind": job["kind"], "scheme": scheme}))
        return run(bench, job, "--scheme", file)

    once = []
    for scheme in (other for other in others(chosen) if other != chosen):
        try:
            once.append((timed(scheme).seconds, scheme))
        except subprocess.CalledProcessError as refusal:
            log(f"{scheme} is {json.loads(refusal.output)['status']} under {CAP}")
        if len(once) == 20:
            break
    once.sort(key=lambda pair: pair[0])
    log(f"chosen {chosen}; " + "; ".join(f"{seconds:.2f} s {scheme}" for seconds, scheme in once))
    finalists = {f"other {place}": partial(timed, scheme) for place, (_, scheme) in enumerate(once[:3])}
    medians = bench.in_turns(chosen=partial(timed, chosen), **finalists)
    ours, best = medians.pop("chosen"), min(medians.values(), key=lambda timing: timing.seconds)
    remove_inputs(bench)
    return [str(len(once)), str(ours), str(best), ratio(ours.seconds / best.seconds, at_most=1.1)]


TABLES = [
    Table(
        "predictions",
        ["Job", "Run", "Predicted", "Simulated"],
        {label: partial(predicted, job) for label, job in JOBS.items()}
        | {"Median error": partial(summary, statistics.median, 0.1), "Worst error": partial(summary, max, 0.25)},
    ),
    Table(
        "schemes",
        ["Job", "Other schemes", "The chosen one", "The best other", "Ratio"],
        {
            "Five points, 16 steps": partial(against_others, stencil("half-plane.npy", CROSS, steps=16), slabs),
            "Maps to series": partial(against_others, rechunk("short-maps.zarr", **SERIES, compressor="none"), turns),
        },
    ),
]
