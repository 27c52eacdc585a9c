"""Formulas mean what NumPy does with whole arrays, and give the same bits under every scheme."""

import collections
import json
import os
import pathlib
import random
import subprocess

import numpy as np
import xarray as xr
import zarr
from harness import CASES, assert_refused, assert_same, main, run
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

PAD_MODES = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap", "constant": "constant"}
PROBLEMS = pathlib.Path(__file__).resolve().parents[2] / "problems/stencil"


def evaluate(formula, fields, steps=1, boundary="reflect", fill=0):
    """Every name's value after each step, from Python's own reading of the formula."""
    shape = np.broadcast_shapes(*(field.shape for field in fields.values()))
    dtype = np.result_type(*fields.values())
    modes = [boundary] * len(shape) if isinstance(boundary, str) else boundary

    def whole(values):
        return np.broadcast_to(np.asarray(values, dtype), shape).view(Field)

    def windows(values, size, first):
        padded = np.asarray(whole(values))
        for axis, mode in enumerate(modes):
            widths = [(0, 0)] * len(shape)
            widths[axis] = (abs(first[axis]) + size[axis],) * 2
            padded = np.pad(
                padded, widths, PAD_MODES[mode], **({"constant_values": fill} if mode == "constant" else {})
            )
        starts = [abs(offset) + side + offset for offset, side in zip(first, size, strict=True)]
        box = tuple(slice(start, start + length) for start, length in zip(starts, shape, strict=True))
        return np.lib.stride_tricks.sliding_window_view(padded, size)[box].reshape(*shape, -1)

    class Field(np.ndarray):
        def __getitem__(self, offsets):
            return whole(windows(self, [1] * len(shape), np.atleast_1d(offsets))[..., 0])

        def __array_ufunc__(self, function, method, *operands, out=None):
            return whole(function(*(np.asarray(each) if isinstance(each, Field) else each for each in operands)))

        def __and__(self, other):
            return np.logical_and(self, other)

        def __or__(self, other):
            return np.logical_or(self, other)

        def __invert__(self):
            return np.logical_not(self)

    def rank(reduce):
        return lambda values, size: whole(reduce(windows(values, size, [-(side // 2) for side in size])))

    def median(window):
        return np.where(np.isnan(window).any(-1), np.nan, np.sort(window)[..., window.shape[-1] // 2])

    names = vars(np) | {
        "where": lambda *operands: whole(np.where(*(np.asarray(whole(each)) for each in operands))),
        "clip": lambda values, low, high: np.minimum(np.maximum(values, low), high),
        "index": lambda axis: whole(np.indices(shape)[axis]),
        "min": rank(lambda window: window.min(-1)),
        "max": rank(lambda window: window.max(-1)),
        "median": rank(median),
    }
    names |= {name: whole(field) for name, field in fields.items()}
    for step in range(steps):
        names["step"] = whole(step)
        exec(formula, names)
        yield {name: np.asarray(value) for name, value in names.items() if isinstance(value, Field)}


def random_expression(draw, names, axes, height):
    """Only operations that IEEE 754 defines to the bit."""

    def inner():
        return random_expression(draw, names, axes, height - 1)

    def comparison():
        return f"{inner()} {draw.choice(['<', '>=', '!='])} {inner()}"

    def offsets():
        return [draw.choice([0, 0, 1, -1, 2, -3]) for _ in range(axes)]

    if height == 0:
        name = draw.choice(names)
        return draw.choice([name, f"{name}{offsets()}", f"{name}{offsets()}", f"index({draw.randrange(axes)})", "step"])
    number, sign = round(draw.uniform(-2, 2), 2), draw.choice("++--*/")
    size = [draw.choice([1, 1, 2, 3]) for _ in range(axes)]
    line = [1] * axes
    line[draw.randrange(axes)] = draw.randint(16, 24)
    forms = [
        *[lambda: f"({inner()} {sign} {inner()})"] * 5,
        lambda: f"({inner()} {sign} {number} * {inner()})",
        lambda: f"({number} {sign} {inner()})",
        lambda: f"({inner()} {sign} {number})",
        lambda: f"(-{inner()} ** 2)",
        lambda: f"{inner()}{offsets()}",
        lambda: f"sqrt(abs({inner()}))",
        lambda: f"clip({inner()}, {number}, floor({inner()}))",
        lambda: f"where(({comparison()}) {draw.choice('&|')} ~isnan({inner()}), {inner()}, {number})",
        lambda: f"{draw.choice(['min', 'max', 'median'])}({inner()}, size={size})",
        lambda: f"{draw.choice(['min', 'max'])}({inner()}, size={line})",
    ]
    return draw.choice(forms)()


def random_phase(draw, shape, chunks):
    stream = draw.randrange(len(shape))
    tile = [draw.randint(-(-length // 4), length) for length in shape]
    tile = [min(-(-side // chunk) * chunk, length) for side, chunk, length in zip(tile, chunks, shape, strict=True)]
    tile[stream] = draw.randint(-(-shape[stream] // 6), shape[stream])
    phase = {"stream_axis": stream, "tile": tile, "buffers": draw.randint(1, 3)}
    cut = [axis for axis in range(len(shape)) if axis != stream and tile[axis] < shape[axis]]
    if cut and draw.random() < 0.7:
        phase["edges"] = {"axis": draw.choice(cut), "through": draw.choice(["memory", "scratch"])}
    return phase


def run_random_scheme(draw, problem, shape, seen):
    """Draws schemes until one is admitted."""
    chunks, period = problem.get("chunks", [1] * len(shape)), problem.get("snapshots", problem.get("steps", 1))
    for _ in range(200):
        scheme = random_phase(draw, shape, chunks) | {"fused_steps": draw.randint(1, period)}
        if draw.random() < 0.3:
            firsts = sorted(draw.sample(range(1, 6), draw.randint(1, 2)))
            scheme |= {
                "fused_steps": 1,
                "splits": [random_phase(draw, shape, chunks) | {"first_stage": n} for n in firsts],
            }
        pathlib.Path("scheme.json").write_text(json.dumps({"kind": "stencil", "scheme": scheme}))
        command = [os.environ["OUTCORE"], "run", "-", "--force", "--scheme", "scheme.json"]
        own = {"kind": "stencil", "memory": "2 GiB", "machine": {"cores": draw.choice([1, 2, 5])}, **problem}
        ending = subprocess.run(command, input=json.dumps(own), text=True, capture_output=True)
        if ending.returncode != 2 or "scheme." not in ending.stderr:
            assert ending.returncode == 0, (own, scheme, ending.stdout, ending.stderr)
            seen.update([scheme.get("edges", {}).get("through"), "splits" in scheme])
            return own, scheme
    raise AssertionError(f"no scheme is admitted for {problem}")


def random_shape(draw):
    """The last two have planes that are wide enough for strips."""
    small = [[draw.randint(1, [60, 30, 14, 7][axes - 1]) for _ in range(axes)] for axes in (1, 2, 2, 3, 3, 4)]
    return draw.choice([*small, [draw.randint(3, 9), 2300], [draw.randint(3, 9), 44, 70]])


def test_random_formulas_equal_numpy_under_random_schemes():
    seen = collections.Counter()
    for seed in range(CASES):
        draw, noise = random.Random(seed), np.random.default_rng(seed)
        shape, dtype = random_shape(draw), draw.choice(["f4", "f8"])
        smaller = [draw.choice([1, length]) for length in shape[draw.randrange(len(shape)) :]]
        fields = {name: noise.random(own).astype(dtype) for name, own in {"u": shape, "v": shape, "m": smaller}.items()}
        fields["v"].flat[draw.randrange(fields["v"].size)] = draw.choice([np.nan, 1, 1])
        names, lines = list(fields), []
        for target in draw.choices("uvab", k=draw.randint(0, 3)) + ["u"]:
            lines.append(f"{target} = {random_expression(draw, names, len(shape), draw.randint(0, 2))}")
            names.append(target)
        keep = draw.sample(sorted(set(names)), 2) if draw.random() < 0.3 else ["u"]
        period, count = draw.randint(1, 3), draw.choice([1, 1, 2, 3])
        boundary = [draw.choice(list(PAD_MODES)) for _ in shape]
        problem = {"kernel": {"formula": "\n".join(lines)}, "keep": keep, "steps": period * count, "boundary": boundary}
        problem |= {"fill": 0.75} if "constant" in boundary else {}
        problem |= {"snapshots": period} if count > 1 else {}
        problem |= {"output": "out.npy", "fields": {name: f"{name}.npy" for name in fields}}
        if len(keep) > 1 or draw.random() < 0.2:
            problem |= {"output": "out.zarr", "chunks": [draw.randint(-(-length // 3), length) for length in shape]}
        for name, values in fields.items():
            np.save(f"{name}.npy", values)
        if draw.random() < 0.3:
            chunks = [draw.randint(-(-length // 3), length) for length in shape]
            problem["fields"]["v"] = "v.zarr"
            zarr.create_array("v.zarr", data=fields["v"], chunks=chunks, overwrite=True)

        def results(problem=problem, keep=keep):
            if problem["output"] == "out.npy":
                return [np.load("out.npy")]
            return [zarr.open_array("out.zarr" if len(keep) == 1 else f"out.zarr/{name}")[:] for name in keep]

        run("stencil", **problem)
        best = results()
        states = list(evaluate("\n".join(lines), fields, period * count, boundary, 0.75))[period - 1 :: period]
        for name, ours in zip(keep, best, strict=True):
            expected = np.array([state[name] for state in states])
            assert_array_equal(ours, expected if count > 1 else expected[0], f"seed {seed}: {problem}", strict=True)
        for _ in range(2):
            context = seed, run_random_scheme(draw, problem, shape, seen)
            for ours, first in zip(results(), best, strict=True):
                assert_same(ours, first, context)
    assert seen["memory"] and seen["scratch"] and seen[True], seen


def test_long_sums_have_the_same_bits_along_any_stream():
    draw, noise = random.Random(0), np.random.default_rng(0)
    for shape, size in [([900], [41]), ([70, 1200], [17, 40]), ([50, 40, 45], [30, 16, 19]), ([400, 90], [101, 18])]:
        np.save("in.npy", noise.random(shape, "f4"))
        problem = {"input": "in.npy", "output": "out.npy", "kernel": {"mean": {"size": size}}}
        problem["boundary"] = draw.choice(["wrap", "mirror"])
        run("stencil", **problem)
        best = np.load("out.npy")
        for _ in range(3):
            context = run_random_scheme(draw, problem, shape, collections.Counter())
            assert_same(np.load("out.npy"), best, context)


def through_npy(values, formula, **fields):
    np.save("in.npy", values)
    run("stencil", input="in.npy", output="out.npy", kernel={"formula": formula}, **fields)
    return np.load("out.npy")


def test_the_functions_of_the_system_library():
    values = np.random.default_rng(1).random((7, 40))
    formula = "x = exp(x) - log(x) * sin(x) + cos(pi * x) / tanh(x) + hypot(x, 2) ** 1.7 + 2 ** -x + x ** -1 + x ** 0.5"
    assert_allclose(through_npy(values, formula), next(evaluate(formula, {"x": values}))["x"], rtol=1e-14)


def test_types():
    bytes_ = np.arange(12, dtype="u1").reshape(3, 4)
    assert_same(through_npy(bytes_, "x / 3"), bytes_.astype("f4") / 3)
    assert_same(through_npy(bytes_, "x / 3", precision="float64"), bytes_ / 3)
    assert_same(through_npy(bytes_, "x > 5", dtype="uint8"), (bytes_ > 5).astype("u1"))
    np.save("wide.npy", np.array([0.1, 0.2, 0.3, 0.4]))
    run("stencil", fields={"a": "in.npy", "b": "wide.npy"}, output="out.npy", kernel={"formula": "a * b"})
    assert_same(np.load("out.npy"), bytes_ * np.load("wide.npy"))


def test_xarray_opens_a_group_of_snapshots():
    values = np.arange(24.0).reshape(4, 6)
    for version in (2, 3):
        source = xr.Dataset({"u": (("y", "x"), values, {"units": "m/s"}), "h": (("y", "x"), -values, {"units": "m"})})
        source.assign(mask=("x", np.arange(6.0))).to_zarr(f"{version}.zarr", zarr_format=version)
        fields = {name: f"{version}.zarr/{name}" for name in ("mask", "u", "h")}
        kernel = {"formula": "u += mask; h *= 2"}
        run("stencil", fields=fields, kernel=kernel, steps=4, snapshots=2, output=f"out{version}.zarr", chunks={"x": 4})
        ours = xr.open_zarr(f"out{version}.zarr", consolidated=True)
        assert (set(ours), ours.u.dims, ours.u.units, ours.h.units) == ({"u", "h"}, ("step", "y", "x"), "m/s", "m")
        assert ours.h.encoding["chunks"] == (1, 4, 4)
        assert_array_equal(ours.u, [values + 2 * np.arange(6), values + 4 * np.arange(6)])
        assert_array_equal(ours.h, [-4 * values, -16 * values])
    assert_refused("must end in .zarr", "stencil", fields=fields, kernel=kernel, output="out.npy")


def test_the_members_of_a_group_share_axes_that_had_no_names():
    np.save("in.npy", np.ones((3, 4)))
    run("stencil", fields={"u": "in.npy", "v": "in.npy"}, kernel={"formula": "u += 1; v += 2"}, output="out.zarr")
    assert dict(xr.open_zarr("out.zarr").sizes) == {"dim_0": 3, "dim_1": 4}


def run_problem_file(name, inputs, output, *settings, dims=None):
    """Runs a problem file as it is shipped, with small arrays in place of its descriptions."""
    settings = [f"output={os.path.abspath(output)}", *settings]
    for key, values in inputs.items():
        zarr.create_array(f"{key}.zarr", data=values, dimension_names=dims, overwrite=True)
        settings.append(f"{key}={os.path.abspath(key)}.zarr")
    command = [os.environ["OUTCORE"], "run", PROBLEMS / f"{name}.yaml", "--force"]
    subprocess.run(command + [f"--set={setting}" for setting in settings], check=True, stdout=subprocess.DEVNULL)
    return np.load(output) if output.endswith(".npy") else zarr.open(output)


def test_shallow_water_keeps_its_volume():
    h = np.exp(-(((np.indices((30, 40)) - 12) ** 2).sum(0)) / 20)
    u, v = np.zeros((2, 30, 40))
    ours = run_problem_file("shallow-water", {"fields.h": h, "fields.u": u, "fields.v": v}, "out.zarr")
    volume = h.sum()
    for _ in range(48):
        u = u - 0.0981 * (np.roll(h, -1, 0) - h)
        v = v - 0.0981 * (np.roll(h, -1, 1) - h)
        flows = [(100 + (h + np.roll(h, -1, axis)) / 2) * speed for axis, speed in enumerate([u, v])]
        h = h - 0.01 * sum(flow - np.roll(flow, 1, axis) for axis, flow in enumerate(flows))
    assert_allclose([ours[name][:] for name in "huv"], [h, u, v], atol=1e-12)
    assert_allclose(ours["h"][:].sum(), volume)


def test_the_wave():
    c, (u, old) = 1 + np.random.default_rng(1).random((30, 20)), np.zeros((2, 30, 20))
    ours = run_problem_file("wave", {"fields.u": u, "fields.old": old, "fields.c": c}, "out.npy")
    snapshots = []
    for step in range(200):
        u, old = 2 * u - old + (0.1 * c) ** 2 * ndimage.laplace(u), u
        u[0] = np.sin(0.1 * step)
        snapshots.append(u)
    assert_allclose(ours, snapshots[49::50], atol=1e-10)


def test_heat_between_held_walls_settles_to_a_line():
    inputs = {"fields.t": np.zeros((5, 3, 4)), "fields.k": np.ones((5, 3, 4))}
    ours = run_problem_file("held-walls", inputs, "out.npy", "constants.last=4", "steps=200")
    assert_allclose(ours, np.broadcast_to([[[100]], [[75]], [[50]], [[25]], [[0]]], (5, 3, 4)), atol=1e-5)


def test_the_threshold_and_the_opening():
    cells = np.random.default_rng(1).integers(0, 400, (9, 30, 32)).astype("u2")
    cells[2:8, 10:20, 10:20] += 1000
    excess = ndimage.median_filter(cells, 3) - ndimage.gaussian_filter(cells.astype("f8"), [2, 20, 20])
    assert np.abs(excess - 100).min() > 1e-3
    assert_same(run_problem_file("threshold", {"input": cells}, "out.npy"), (excess > 100).astype("u1"))
    ball = ((np.indices((7, 7, 7)) - 3) ** 2).sum(0) <= 9
    assert_same(run_problem_file("opening", {"input": cells}, "out.npy"), ndimage.grey_opening(cells, footprint=ball))


def test_the_rolling_mean_and_the_sea():
    dims = ["time", "lat", "lon"]
    maps = xr.DataArray(280 + np.random.default_rng(1).random((40, 12, 20), "f4"), dims=dims)
    ours = run_problem_file("rolling-mean", {"input": maps.values}, "out.npy", dims=dims)
    assert_allclose(ours, maps.astype("f8").rolling(time=30).mean(), rtol=1e-6)

    maps[:, 3:7, :5] = np.nan
    sums, weights = (
        ndimage.gaussian_filter(part.values.astype("f8"), [0, 4, 4], mode=["reflect", "nearest", "wrap"])
        for part in (maps.fillna(0), maps.notnull())
    )
    ours = run_problem_file("sea-temperature", {"input": maps.values}, "out.npy", dims=dims)
    assert_allclose(ours, np.where(maps.isnull(), np.nan, sums / weights), rtol=2e-6)


main(globals())
