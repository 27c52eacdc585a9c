"""`stencil` against the limit, Dask with a compiled kernel, and dask-image."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import dask.array as da
import numba
import numpy as np
from dask_image import ndfilters
from data import Array, Mapped, camera_volume, create_zarr, random_npy, read_zarr
from harness import Bench, Table, sync
from limit import COLUMNS, against_limit
from scipy import ndimage

SIGMA = 2
CUBE = (64, 128, 128)


def star(axes: int) -> Array:
    """The kernel of three, five or seven points."""
    weights = ndimage.generate_binary_structure(axes, 1) / 8
    weights[(1,) * axes] = 1 - axes / 4
    return np.asarray(weights)


def diffuse(block: Array, steps: int) -> Array:
    for _ in range(steps):
        block = ndimage.correlate(block, star(block.ndim))
    return block


@numba.njit(nogil=True)
def five_points(old: Array, new: Array) -> None:
    last = old.shape[1] - 1
    for i in range(old.shape[0]):
        above, here, below, result = old[max(i - 1, 0)], old[i], old[min(i + 1, old.shape[0] - 1)], new[i]
        for j in range(last - 1):
            result[j + 1] = 0.5 * here[j + 1] + 0.125 * (above[j + 1] + below[j + 1] + here[j] + here[j + 2])
        for j in (0, last):
            result[j] = 0.5 * here[j] + 0.125 * (above[j] + below[j] + here[max(j - 1, 0)] + here[min(j + 1, last)])


def diffuse_compiled(block: Array, steps: int) -> Array:
    """The block is a copy that Dask has made for the overlap, so it serves as one of the two buffers."""
    old, new = np.ascontiguousarray(block), np.empty(block.shape)
    for _ in range(steps):
        five_points(old, new)
        old, new = new, old
    return old


def dask_five_points(output: str, source: str, steps: int, chunks: Sequence[int]) -> float:
    """All the steps in one overlap, which is how someone who knows Dask would tune it. Compiling is not timed."""
    noise = np.random.default_rng(1).random((9, 9))
    np.testing.assert_allclose(diffuse_compiled(noise.copy(), steps), diffuse(noise, steps))
    start = time.perf_counter()
    array = da.from_array(Mapped(source), chunks=tuple(chunks), name=False)
    result = array.map_overlap(diffuse_compiled, depth=steps, boundary="none", meta=noise[:0, :0], steps=steps)
    result.store(Mapped.create(output, array), lock=False)
    sync(Path(output))
    return time.perf_counter() - start


def dask_gaussian(output: str, source: str, chunks: Sequence[int]) -> None:
    result = ndfilters.gaussian_filter(da.from_zarr(source, chunks=tuple(chunks)).astype("f4"), SIGMA)
    result.store(create_zarr(output, result.shape, CUBE, "f4", 3), lock=False)


def star_case(shape: Sequence[int], steps: int, target: float | None, bench: Bench) -> list[str]:
    source = random_npy(bench.folder / "in.npy", [bench.scaled(shape[0]), *shape[1:]], "f8")
    output, kernel = bench.folder / "out.npy", {"weights": star(len(shape)).tolist()}
    problem = {"kind": "stencil", "input": source, "kernel": kernel, "steps": steps}
    measured = against_limit(bench, problem, [source], output, more_rounds=4 if target else 0)
    last_planes = np.load(source, mmap_mode="r")[-steps - 1 :].copy()
    np.testing.assert_allclose(np.load(output, mmap_mode="r")[-1], diffuse(last_planes, steps)[-1], rtol=1e-12)
    if len(shape) != 2:
        return measured.cells(target)
    settings = [[source, steps, chunks] for chunks in ([2048, 2048], [256, shape[1]], [1024, 1024])]
    return measured.cells(target) + measured.beside("Dask", bench.best(dask_five_points, settings, [source], output))


def gaussian_case(bench: Bench) -> list[str]:
    source, output = camera_volume(bench.folder / "in.zarr", bench.scaled(256), CUBE, 3), bench.folder / "out.zarr"
    problem = {"kind": "stencil", "input": source, "kernel": {"gaussian": {"sigma": SIGMA}}}
    measured = against_limit(bench, problem, [source], output)
    expected = ndimage.gaussian_filter(read_zarr(source, np.s_[:32, :32, :32]).astype("f4"), SIGMA)
    np.testing.assert_allclose(read_zarr(output, np.s_[:8, :8, :8]), expected[:8, :8, :8], rtol=1e-5)
    peer = bench.best(dask_gaussian, [[source, [128, 256, 256]], [source, [256, 128, 1024]]], [source], output)
    return measured.cells(1.15) + measured.beside("dask-image", peer)


TABLES = [
    Table(
        "stencil",
        COLUMNS,
        {
            "Five points, 1 step": partial(star_case, (16384, 16384), 1, 1.05),
            "Five points, 16 steps": partial(star_case, (16384, 16384), 16, 1.15),
            "Seven points, 1 step": partial(star_case, (640, 640, 640), 1, None),
            "Three points, 64 steps": partial(star_case, (1 << 27,), 64, None),
            "Gaussian, zstd": gaussian_case,
        },
    )
]
