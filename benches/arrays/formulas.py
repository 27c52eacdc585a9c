"""Formulas and filters against their peers. Usage: formulas.py FOLDER CASE...

Beside tests/ecosystem/requirements.txt this needs dask-image, numba and opencv-python-headless.
"""

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from harness import Bench, Timing, main, random_npy
from scipy import ndimage
from stencil import Array, Mapped, star

FIVE_POINTS = "0.5*x + 0.125*(x[-1,0] + x[1,0] + x[0,-1] + x[0,1])"
WAVE = "next = 2*u - old + (c*0.1)**2 * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u); old = u; u = next"
FILTERS = {"median": "median_filter", "min": "minimum_filter", "max": "maximum_filter", "mean": "uniform_filter"}


def ours(bench: Bench, inputs: Sequence[Path], output: str = "out.npy", **fields: object) -> Timing:
    problem = {"kind": "stencil", "memory": "256 MiB", **({} if "fields" in fields else {"input": inputs[0]}), **fields}
    timing = bench.outcore(problem, inputs, bench.folder / output)
    result = json.loads(timing.stdout)
    print(f"{timing}, predicted {result['objective']['value']:.2f} s: {result['scheme']}", file=sys.stderr)
    return timing


def in_turn(bench: Bench, sides: Mapping[str, Callable[[], Timing]]) -> dict[str, Timing]:
    """The median of each side's rounds, with its highest peak."""
    rounds = [[side() for side in sides.values()] for _ in range(bench.rounds)]
    return {
        name: Timing(statistics.median(each.seconds for each in own), max(each.peak_bytes for each in own), "")
        for name, own in zip(sides, zip(*rounds, strict=True), strict=True)
    }


def row(own: Timing, peer: str, seconds: float) -> list[str]:
    return [str(own), f"{peer}: {seconds:.2f} s", f"{own.seconds / seconds:.3f}"]


def source_of(bench: Bench, shape: Sequence[int], dtype: str, name: str = "in.npy") -> Path:
    """Uniform noise, over all of an integer type's range."""
    path = bench.folder / name
    if np.dtype(dtype).kind == "f":
        random_npy(path, shape, dtype)
    else:
        np.save(path, np.random.default_rng(1).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True))
    return path


def formula_case(bench: Bench) -> list[str]:
    run = partial(ours, bench, [source_of(bench, (16384, 8192), "f8")], steps=16)
    kernels = {"formula": FIVE_POINTS, "weights": star(2).tolist()}
    times = in_turn(bench, {key: partial(run, kernel={key: value}) for key, value in kernels.items()})
    return row(times["formula"], "`weights`", times["weights"].seconds)


def wave_case(bench: Bench) -> list[str]:
    """numba has everything in memory, is compiled beforehand, and overwrites the older field."""
    numba: Any = importlib.import_module("numba")

    def loops(u: Array, old: Array, c: Array) -> None:
        two, four, dt, last = np.float32(2), np.float32(4), np.float32(0.1), u.shape[1] - 1
        for i in numba.prange(u.shape[0]):
            above, here, below = u[max(i - 1, 0)], u[i], u[min(i + 1, u.shape[0] - 1)]
            result, speed = old[i], c[i]
            for j in range(last - 1):
                around = above[j + 1] + below[j + 1] + here[j] + here[j + 2] - four * here[j + 1]
                result[j + 1] = two * here[j + 1] - result[j + 1] + (speed[j + 1] * dt) * (speed[j + 1] * dt) * around
            for j in (0, last):
                around = above[j] + below[j] + here[max(j - 1, 0)] + here[min(j + 1, last)] - four * here[j]
                result[j] = two * here[j] - result[j] + (speed[j] * dt) * (speed[j] * dt) * around

    step = numba.njit(parallel=True)(loops)
    step(*np.zeros((3, 4, 4), "f4"))
    fields = {name: source_of(bench, (8192, 8192), "f4", f"{name}.npy") for name in ("u", "old", "c")}

    def theirs() -> Timing:
        u, old, c = (np.load(path) for path in fields.values())
        start = time.perf_counter()
        for _ in range(64):
            step(u, old, c)
            u, old = old, u
        seconds = time.perf_counter() - start
        np.testing.assert_array_equal(np.load(bench.folder / "out.npy"), u)
        return Timing(seconds, 0, "")

    run = partial(ours, bench, list(fields.values()), fields=fields, kernel={"formula": WAVE}, steps=64, keep="u")
    times = in_turn(bench, {"ours": run, "numba": theirs})
    return row(times["ours"], "numba", times["numba"].seconds)


def seven_points_case(bench: Bench) -> list[str]:
    source = source_of(bench, (640, 640, 640), "f8")
    run = partial(ours, bench, [source], kernel={"weights": star(3).tolist()}, steps=16)
    times = in_turn(bench, {"copy": partial(bench.copy, source), "ours": run})
    return row(times["ours"], "a copy", times["copy"].seconds)


def dask_image(output: str, source: str, name: str, size: int, chunks: Sequence[int]) -> None:
    array = da.from_array(Mapped(source), chunks=tuple(chunks), name=False)
    result = getattr(importlib.import_module("dask_image.ndfilters"), FILTERS[name])(array, size=size)
    np.lib.format.open_memmap(output, "w+", array.dtype, array.shape)
    result.store(Mapped(output), lock=False)


def filter_case(
    name: str, size: int, shape: Sequence[int], dtype: str, parts: Sequence[int], bench: Bench
) -> list[str]:
    """dask-image gets the array in each of so many parts along its first axis, and its best time counts."""
    source, output = source_of(bench, shape, dtype), bench.folder / "dask.npy"
    own = in_turn(bench, {"ours": partial(ours, bench, [source], kernel={name: {"size": size}})})["ours"]
    settings = [[source, name, size, [shape[0] // count, *shape[1:]]] for count in parts]
    timings = [bench.peer("dask-image", setting, [source], output, bench.peer_seconds) for setting in settings]
    np.testing.assert_allclose(
        np.load(bench.folder / "out.npy")[-50:], np.load(output)[-50:], rtol=1e-5 * (name == "mean")
    )
    cells = row(own, "dask-image", min(timing.seconds for timing in timings if timing))
    if dtype == "u1":
        values, blur = np.load(source), importlib.import_module("cv2").medianBlur
        start = time.perf_counter()
        blur(values, size)
        cells[1] += f"; OpenCV in memory: {time.perf_counter() - start:.2f} s"
    return cells


def size_case(name: str, bench: Bench) -> list[str]:
    run = partial(ours, bench, [source_of(bench, (8192, 16384), "f4")])
    times = in_turn(bench, {str(size): partial(run, kernel={name: {"size": size}}) for size in (101, 5)})
    return row(times["101"], "size 5", times["5"].seconds)


def gaussian_case(bench: Bench) -> list[str]:
    source = source_of(bench, (512, 512, 512), "f4")

    def apart() -> Timing:
        paths, seconds = [source, *(bench.folder / f"{axis}.npy" for axis in range(3))], 0.0
        for axis, sigma in enumerate((12 * np.eye(3)).tolist()):
            seconds += ours(bench, [paths[axis]], paths[axis + 1].name, kernel={"gaussian": {"sigma": sigma}}).seconds
        return Timing(seconds, 0, "")

    times = in_turn(bench, {"ours": partial(ours, bench, [source], kernel={"gaussian": {"sigma": 12}}), "apart": apart})
    corner = ndimage.gaussian_filter(np.load(source, mmap_mode="r")[:60, :60, :60], 12)[:10, :10, :10]
    np.testing.assert_allclose(np.load(bench.folder / "out.npy", mmap_mode="r")[:10, :10, :10], corner, rtol=1e-5)
    return row(times["ours"], "three runs", times["apart"].seconds)


if __name__ == "__main__":
    main(
        {
            "five-points": formula_case,
            "wave": wave_case,
            "seven-points": seven_points_case,
            "median-3": partial(filter_case, "median", 3, (128, 512, 512), "u2", [2, 8]),
            "median-5": partial(filter_case, "median", 5, (4096, 8192), "f4", [2, 16]),
            "median-25": partial(filter_case, "median", 25, (1024, 4096), "u1", [2]),
            **{
                f"{name}-9": partial(filter_case, name, 9, (8192, 16384), "f4", [16, 128])
                for name in ("min", "max", "mean")
            },
            **{f"{name}-101": partial(size_case, name) for name in ("min", "max", "mean")},
            "gaussian-12": gaussian_case,
        },
        {"dask-image": dask_image},
        ["Case", "outcore", "Peer", "× the peer"],
    )
