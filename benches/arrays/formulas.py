"""Formulas and filters against the limit and their peers."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import cv2
import dask.array as da
import numba
import numpy as np
from dask_image import ndfilters
from data import Array, Mapped, random_npy
from harness import Bench, Table, Timing, ratio
from limit import COLUMNS, Measured, against_limit, limit
from scipy import ndimage
from stencil import star, star_case

FIVE_POINTS = "0.5*x + 0.125*(x[-1,0] + x[1,0] + x[0,-1] + x[0,1])"
WAVE = "next = 2*u - old + (c*0.1)**2 * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u); old = u; u = next"
FILTERS = {"median": "median_filter", "min": "minimum_filter", "max": "maximum_filter", "mean": "uniform_filter"}


def noise(bench: Bench, shape: Sequence[int], dtype: str, name: str = "in") -> Path:
    return random_npy(bench.folder / f"{name}.npy", [bench.scaled(shape[0]), *shape[1:]], dtype)


def run(bench: Bench, source: Path, kernel: Mapping[str, object], steps: int = 1, output: str = "other") -> Timing:
    problem = {"kind": "stencil", "input": source, "kernel": kernel, "steps": steps}
    return bench.outcore(problem, [source], bench.folder / f"{output}.npy")


def in_turns_with(
    name: str, other: Callable[[], Timing], at_most: float, bench: Bench, inputs: Sequence[Path], **fields: object
) -> list[str]:
    """The row of a job that may take `at_most` times as long as another."""
    output = bench.folder / "out.npy"
    times = bench.in_turns(
        ours=partial(bench.outcore, {"kind": "stencil", **fields}, inputs, output),
        limit=partial(limit, bench, inputs, output),
        other=other,
    )
    share = ratio(times["ours"].seconds / times["other"].seconds, at_most)
    return [*Measured(times["ours"], times["limit"]).cells(), f"{name}: {times['other']}", share]


def formula_case(bench: Bench) -> list[str]:
    source = noise(bench, (16384, 8192), "f8")
    weights = partial(run, bench, source, {"weights": star(2).tolist()}, 16)
    return in_turns_with(
        "`weights`", weights, 1.15, bench, [source], input=source, kernel={"formula": FIVE_POINTS}, steps=16
    )


@numba.njit(parallel=True)
def wave_step(u: Array, old: Array, c: Array) -> None:
    """Overwrites the older field."""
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


def wave_case(bench: Bench) -> list[str]:
    """numba has everything in memory, and is compiled beforehand."""
    wave_step(*np.zeros((3, 4, 4), "f4"))
    fields = {name: noise(bench, (8192, 8192), "f4", name) for name in ("u", "old", "c")}

    def theirs() -> Timing:
        u, old, c = (np.load(path) for path in fields.values())
        start = time.perf_counter()
        for _ in range(64):
            wave_step(u, old, c)
            u, old = old, u
        seconds = time.perf_counter() - start
        assert np.array_equal(np.load(bench.folder / "out.npy"), u)
        return Timing(seconds)

    inputs = list(fields.values())
    return in_turns_with("numba", theirs, 1, bench, inputs, fields=fields, kernel={"formula": WAVE}, steps=64, keep="u")


def size_case(name: str, bench: Bench) -> list[str]:
    source = noise(bench, (8192, 16384), "f4")
    narrow = partial(run, bench, source, {name: {"size": 5}})
    return in_turns_with("size 5", narrow, 2, bench, [source], input=source, kernel={name: {"size": 101}})


def gaussian_case(bench: Bench) -> list[str]:
    source = noise(bench, (512, 512, 512), "f4")

    def apart() -> Timing:
        path, seconds = source, 0.0
        for axis, sigma in enumerate((12 * np.eye(3)).tolist()):
            seconds += run(bench, path, {"gaussian": {"sigma": sigma}}, output=str(axis)).seconds
            path = bench.folder / f"{axis}.npy"
        return Timing(seconds)

    cells = in_turns_with("three runs", apart, 1, bench, [source], input=source, kernel={"gaussian": {"sigma": 12}})
    corner = ndimage.gaussian_filter(np.load(source, mmap_mode="r")[:60, :60, :60], 12)[:10, :10, :10]
    np.testing.assert_allclose(np.load(bench.folder / "out.npy", mmap_mode="r")[:10, :10, :10], corner, rtol=1e-5)
    return cells


def dask_image(output: str, source: str, name: str, size: int, parts: int) -> None:
    """The array is cut into so many parts along its first axis."""
    values = Mapped(source)
    array = da.from_array(values, chunks=(max(values.shape[0] // parts, size), *values.shape[1:]), name=False)
    getattr(ndfilters, FILTERS[name])(array, size=size).store(Mapped.create(output, array), lock=False)


def filter_case(
    name: str, size: int, shape: Sequence[int], dtype: str, parts: Sequence[int], target: float, bench: Bench
) -> list[str]:
    source, output = noise(bench, shape, dtype), bench.folder / "out.npy"
    problem = {"kind": "stencil", "input": source, "kernel": {name: {"size": size}}}
    measured = against_limit(bench, problem, [source], output)
    corner = (slice(4),) * len(shape)
    expected = getattr(ndimage, FILTERS[name])(np.load(source, mmap_mode="r")[(slice(4 + size),) * len(shape)], size)
    np.testing.assert_allclose(np.load(output, mmap_mode="r")[corner], expected[corner], rtol=1e-5 * (name == "mean"))
    peer = bench.best(dask_image, [[source, name, size, count] for count in parts], [source], output)
    cells = measured.cells() + measured.beside("dask-image", peer, at_least=target)
    if dtype == "u1":
        values, start = np.load(source), time.perf_counter()
        cv2.medianBlur(values, size)
        cells[-2] += f"; OpenCV in memory: {time.perf_counter() - start:.2f} s"
    return cells


TABLES = [
    Table(
        "formulas",
        [*COLUMNS[:-1], "× its time"],
        {
            "Five points as a formula": formula_case,
            "A wave": wave_case,
            "Seven points, 16 steps": partial(star_case, (640, 640, 640), 16, 2),
            "`max` of size 101": partial(size_case, "max"),
            "`mean` of size 101": partial(size_case, "mean"),
            "Gaussian, sigma 12": gaussian_case,
        },
    ),
    Table(
        "filters",
        COLUMNS,
        {
            "Median of 3³": partial(filter_case, "median", 3, (64, 512, 512), "u2", [2, 8], 20),
            "Median of 5²": partial(filter_case, "median", 5, (2048, 8192), "f4", [2, 16], 20),
            "Median of 25²": partial(filter_case, "median", 25, (512, 2048), "u1", [2], 50),
            "`max` of 9²": partial(filter_case, "max", 9, (8192, 16384), "f4", [128, 16], 4),
            "`mean` of 9²": partial(filter_case, "mean", 9, (8192, 16384), "f4", [128, 16], 4),
        },
    ),
]
