"""`matmul` against its own library and NumPy, both with the matrices in memory. Usage: matmul.py FOLDER CASE...

Build the peer first: cargo build --release --bins --example multiply_in_memory
"""

import json
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from harness import Bench, Timing, main, random_npy

COLUMNS = [
    "Case",
    "Blocks",
    "outcore",
    "Predicted",
    "`gemm` in memory",
    "Our share of its speed",
    "NumPy in memory",
    "× NumPy",
]


def library_seconds(bench: Bench, side: int) -> float:
    return float(subprocess.check_output([bench.binary.parent / "examples/multiply_in_memory", str(side)]))


def numpy_seconds(bench: Bench) -> float:
    """Times NumPy's product, and checks ours against it."""
    left, right = (np.load(bench.folder / name) for name in ("left.npy", "right.npy"))
    product = np.ones_like(left)
    start = time.perf_counter()
    np.matmul(left, right, out=product)
    seconds = time.perf_counter() - start
    np.testing.assert_allclose(np.load(bench.folder / "output.npy"), product, rtol=1e-12)
    return seconds


def square(side: int, memory: str, block: int | None, bench: Bench) -> list[str]:
    """The scheme that the search finds, or else cubic blocks of the given side under the textbook's loops."""
    left, right, output = (bench.folder / f"{name}.npy" for name in ("left", "right", "output"))
    random_npy(left, [side, side], "f8")
    random_npy(right, [side, side], "f8")
    flags = []
    if block:
        loops = ["rows", "columns", "inner"]
        scheme = {"block": dict.fromkeys(loops, block), "order": loops, "buffers": 2}
        (bench.folder / "scheme.json").write_text(json.dumps({"kind": "matmul", "scheme": scheme}))
        flags = ["--scheme", str(bench.folder / "scheme.json")]

    problem = {"kind": "matmul", "left": left, "right": right, "memory": memory}
    rounds = []
    for _ in range(bench.rounds):
        rounds.append(
            (
                bench.outcore(problem, [left, right], output, *flags),
                library_seconds(bench, side),
            )
        )
        print(f"outcore {rounds[-1][0]}, gemm {rounds[-1][1]:.2f} s", file=sys.stderr)
    ours = statistics.median(timing.seconds for timing, _ in rounds)
    library = statistics.median(seconds for _, seconds in rounds)
    result = json.loads(rounds[0][0].stdout)
    predicted, chosen = result["objective"]["value"], result["scheme"]
    print(chosen, file=sys.stderr)
    numpy = numpy_seconds(bench)
    return [
        " × ".join(str(length) for length in chosen["block"].values()),
        str(Timing(ours, max(timing.peak_bytes for timing, _ in rounds), "")),
        f"{predicted:.2f} s ({predicted / ours - 1:+.0%})",
        f"{library:.2f} s",
        f"{library / ours:.0%}",
        f"{numpy:.2f} s",
        f"{ours / numpy:.2f}",
    ]


def random_bytes(path: Path, shape: tuple[int, int]) -> None:
    values = np.lib.format.open_memmap(path, "w+", "i1", shape)
    random = np.random.default_rng(1)
    for part in np.array_split(values, 64):
        part[...] = random.integers(-128, 128, part.shape, "i1")
    values.flush()


def tall(rows: int, by_vector: bool, bench: Bench) -> list[str]:
    """XᵀX, or X times a vector, of int8 on the disk. NumPy has X in memory as float32, in four times the bytes."""
    left, right, output = (bench.folder / f"{name}.npy" for name in ("left", "right", "output"))
    random_bytes(left, (rows, 1000))
    random_npy(right, [1000], "f4")
    x, vector = np.load(left, mmap_mode="r").astype("f4", subok=False), np.load(right)
    operands: dict[str, object] = {"right": right} if by_vector else {"right": left, "transpose": "left"}
    problem = {"kind": "matmul", "left": left, "memory": "256 MiB", **operands}

    timings, peers = [], []
    for _ in range(bench.rounds):
        timings.append(bench.outcore(problem, [left, right], output))
        start = time.perf_counter()
        product = x @ vector if by_vector else x.T @ x
        peers.append(time.perf_counter() - start)
        print(f"outcore {timings[-1]}, NumPy {peers[-1]:.2f} s", file=sys.stderr)
        np.testing.assert_allclose(np.load(output), product, atol=1e-4 * float(np.abs(product).max()))
    ours, numpy = statistics.median(timing.seconds for timing in timings), statistics.median(peers)
    result = json.loads(timings[0].stdout)
    predicted = result["objective"]["value"]
    print(result["scheme"], result["measured"], file=sys.stderr)
    return [
        " × ".join(str(length) for length in result["scheme"]["block"].values()),
        str(Timing(ours, max(timing.peak_bytes for timing in timings), "")),
        f"{predicted:.2f} s ({predicted / ours - 1:+.0%})",
        "not run",
        "",
        f"{numpy:.2f} s",
        f"{ours / numpy:.2f}",
    ]


if __name__ == "__main__":
    cases = {"8192": partial(square, 8192, "256 MiB", None), "2048": partial(square, 2048, "80 MiB", None)}
    cases |= {f"2048-by-{block}": partial(square, 2048, "80 MiB", block) for block in (256, 512, 683, 1024)}
    cases |= {"gram": partial(tall, 2_000_000, False), "vector": partial(tall, 2_000_000, True)}
    main(cases, {}, COLUMNS)
