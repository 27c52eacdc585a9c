"""`matmul` against its own library and NumPy, both with the matrices in memory."""

import json
import subprocess
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from data import Array, random_npy
from harness import Bench, Table, Timing, ratio
from limit import limit

COLUMNS = ["Case", "Limit", "outcore", "Predicted", "`gemm`", "Share of its speed", "NumPy", "× NumPy's time"]


def library(bench: Bench, side: int) -> Timing:
    return Timing(float(subprocess.check_output([bench.binary.parent / "examples/multiply_in_memory", str(side)])))


def timed(multiply: Callable[[], Array]) -> Timing:
    start = time.perf_counter()
    multiply()
    return Timing(time.perf_counter() - start)


def square_case(bench: Bench) -> list[str]:
    side, output = bench.scaled(6144), bench.folder / "out.npy"
    inputs = [random_npy(bench.folder / name, [side, side], "f8") for name in ("left.npy", "right.npy")]
    (left, right), product = map(np.load, inputs), np.ones((side, side))
    times = bench.in_turns(
        ours=partial(bench.outcore, {"kind": "matmul", "left": inputs[0], "right": inputs[1]}, inputs, output),
        limit=partial(limit, bench, inputs, output),
        gemm=partial(library, bench, side),
        numpy=partial(timed, partial(np.matmul, left, right, out=product)),
    )
    np.testing.assert_allclose(np.load(output, mmap_mode="r")[::61], product[::61], rtol=1e-12)
    ours, gemm, numpy = times["ours"], times["gemm"], times["numpy"]
    peers = [
        str(gemm),
        ratio(gemm.seconds / ours.seconds, at_least=0.85),
        str(numpy),
        ratio(ours.seconds / numpy.seconds),
    ]
    return [str(times["limit"]), str(ours), ours.predicted, *peers]


def gram_case(bench: Bench) -> list[str]:
    """XᵀX of int8 on the disk. NumPy has X in memory as float32, in four times the bytes."""
    source, output = random_npy(bench.folder / "x.npy", (bench.scaled(500_000), 1000), "i1"), bench.folder / "out.npy"
    x, product = np.load(source).astype("f4"), np.ones((1000, 1000), "f4")
    problem = {"kind": "matmul", "left": source, "right": source, "transpose": "left"}
    times = bench.in_turns(
        ours=partial(bench.outcore, problem, [source], output),
        limit=partial(limit, bench, [source], output),
        numpy=partial(timed, partial(np.matmul, x.T, x, out=product)),
    )
    np.testing.assert_allclose(np.load(output), product, atol=1e-4 * float(np.abs(product).max()))
    ours, numpy = times["ours"], times["numpy"]
    return [
        str(times["limit"]),
        str(ours),
        ours.predicted,
        "",
        "",
        str(numpy),
        ratio(ours.seconds / numpy.seconds, 1.25),
    ]


def block_case(block: int | None, bench: Bench) -> list[str]:
    """Cubic blocks of this side under the textbook's loops, or else the scheme that the search finds."""
    side, output, flags = bench.scaled(2048), bench.folder / "out.npy", []
    inputs = [random_npy(bench.folder / name, [side, side], "f8") for name in ("left.npy", "right.npy")]
    if block:
        loops = ["rows", "columns", "inner"]
        scheme = {"block": dict.fromkeys(loops, bench.scaled(block)), "order": loops, "buffers": 2}
        (bench.folder / "scheme.json").write_text(json.dumps({"kind": "matmul", "scheme": scheme}))
        flags = ["--scheme", str(bench.folder / "scheme.json")]
    problem = {"kind": "matmul", "left": inputs[0], "right": inputs[1], "memory": "80 MiB"}
    times = bench.in_turns(
        ours=partial(bench.outcore, problem, inputs, output, *flags), limit=partial(limit, bench, inputs, output)
    )
    sides = " × ".join(map(str, times["ours"].result["scheme"]["block"].values()))
    return [sides, str(times["limit"]), str(times["ours"]), times["ours"].predicted]


TABLES = [
    Table("matmul", COLUMNS, {"Square": square_case, "XᵀX": gram_case}),
    Table(
        "matmul-blocks",
        ["Case", "Blocks", "Limit", "outcore", "Predicted"],
        {
            "Small cubes": partial(block_case, 512),
            "Large cubes": partial(block_case, 1024),
            "The search's choice": partial(block_case, None),
        },
    ),
]
