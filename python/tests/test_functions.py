"""`map_overlap` and `apply_along`, against the same function on the whole array."""

import os
import signal
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr
import zarr
from scipy import ndimage

import outcore

PAD_MODES = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap", "constant": "constant"}
FIXED = {"rate": 10**8, "workspace": 4}


def stored(values, chunks, name="in.zarr", **options):
    zarr.create_array(name, data=values, chunks=tuple(chunks), compressors=None, **options)
    return name


def on_the_whole(func, arrays, depth, boundaries, fill=0):
    def padded(array):
        for axis, (reach, boundary) in enumerate(zip(depth, boundaries, strict=True)):
            widths = [(reach * (other == axis),) * 2 for other in range(array.ndim)]
            constant = {"constant_values": fill} if boundary == "constant" else {}
            array = np.pad(array, widths, PAD_MODES[boundary], **constant)
        return array

    return func(*map(padded, arrays))[tuple(slice(reach, -reach or None) for reach in depth)]


def reaching(depth):
    """A function in which each point within `depth` has a weight of its own, so that any misplaced point shows."""

    def func(*blocks):
        total = sum((index + 1) * block.astype("int64") for index, block in enumerate(blocks))
        for axis, reach in enumerate(depth):
            total = sum((reach + 1 + shift) * np.roll(total, shift, axis) for shift in range(-reach, reach + 1))
        return total

    return func


def least_cap(call, *arguments, **keywords):
    return call(*arguments, **keywords, memory=1, dry_run=True).reasons[0]["need"]


# These caps leave nothing for the code of an unoptimised build.
@pytest.mark.filterwarnings("ignore:the run passed its cap")
def test_map_overlap_equals_the_function_on_the_whole_padded_array(folder):
    seen = set()
    for seed in range(60):
        rng = np.random.default_rng(seed)
        rank = 1 + seed % 3
        shape = rng.integers(1, [0, 3000, 200, 40][rank], rank)
        depth, boundaries = rng.integers(0, 7, rank).tolist(), rng.choice(list(PAD_MODES), rank).tolist()
        arrays = [rng.integers(0, 200, shape).astype(dtype) for dtype in ["uint8", ">i4"][: 1 + seed % 2]]
        inputs = [
            stored(arrays[0], (shape // rng.integers(1, 8 // rank + 2, rank) + 1).tolist(), f"{seed}.zarr"),
            *arrays[1:],
        ]
        fill = {"fill": 5} if "constant" in boundaries else {}
        chunks = shape // rng.integers(1, 12 // rank + 2, rank) + 1
        output = {"output": f"{seed}.npy"} if seed % 5 == 0 else {"output": f"out{seed}.zarr", "chunks": chunks}
        job = {"func": reaching(depth), "input": inputs, "depth": depth, "boundary": boundaries}
        job |= output | fill | FIXED | {"machine": {"base": "laptop-ssd", "cores": 1 + seed % 6}}
        # At its least cap, a .npy output would take a call for each point.
        memory = least_cap(outcore.map_overlap, **job) + rng.choice([0, 20_000, 60_000]) + 150_000 * (seed % 5 == 0)
        result = outcore.map_overlap(**job, memory=memory)
        expected = on_the_whole(reaching(depth), arrays, depth, boundaries, **fill)
        np.testing.assert_array_equal(result.open()[:], expected, err_msg=f"seed {seed}\n{result}", strict=True)
        block = result.scheme["passes"][0]["block"]
        seen |= {boundaries[axis] for axis in range(rank) if depth[axis] and block[axis] < shape[axis]}
        seen |= {"rolling"} & set(result.scheme)
    assert seen == {*PAD_MODES, "rolling"}


@pytest.mark.filterwarnings("ignore:the run passed its cap")
@pytest.mark.parametrize("boundary", PAD_MODES)
@pytest.mark.parametrize("shape", [(93, 104), (13, 7)])
def test_a_halo_may_be_deeper_than_the_chunks_and_the_array(boundary, shape, rng):
    values, func = rng.integers(0, 200, shape, "int16"), reaching([20, 20])
    job = {"func": func, "input": stored(values, (10, 10)), "output": "out.zarr", "depth": 20, "boundary": boundary}
    result = outcore.map_overlap(**job, **FIXED, memory=least_cap(outcore.map_overlap, **job, **FIXED))
    assert result.scheme["passes"][0]["block"][0] <= 20
    np.testing.assert_array_equal(result.open()[:], on_the_whole(func, [values], [20, 20], [boundary] * 2))


def test_the_type_is_the_functions_unless_it_is_given(rng):
    values = rng.integers(0, 256, (40, 50), "uint8")

    def smooth(block):
        return ndimage.gaussian_filter(block.astype("float32"), 2)

    own = outcore.map_overlap(smooth, stored(values, (16, 16)), "own.zarr", depth=8).open()[:]
    np.testing.assert_array_equal(own, smooth(values), strict=True)
    given = outcore.map_overlap(smooth, "in.zarr", "given.npy", depth=8, dtype=np.uint8).open()
    np.testing.assert_array_equal(given, np.rint(own).astype("uint8"), strict=True)


def test_a_dataset_is_unpacked_and_keeps_its_coordinates(weather):
    weather.t2m[3, 2, 1] = np.nan
    weather.to_netcdf("in.nc", encoding={"t2m": {"dtype": "int16", "scale_factor": 0.02, "_FillValue": -1}})
    job = {"depth": {"time": 1}, "boundary": "constant", "fill": np.nan}
    shifted = outcore.map_overlap(lambda block: np.roll(block, 1, 0), "in.nc", "out.zarr", **job).open()
    unpacked = xr.open_dataset("in.nc")
    xr.testing.assert_allclose(shifted, unpacked.assign(t2m=unpacked.t2m.shift(time=1)))


@pytest.mark.filterwarnings("ignore:the run passed its cap")
@pytest.mark.parametrize(("spare", "turns"), [(1 << 20, True), (1 << 30, False)])
def test_an_fft_along_time_on_maps(spare, turns, rng):
    values = rng.random((200, 96, 128), "float32")
    maps = stored(values, (1, 96, 128), dimension_names=["time", "lat", "lon"])
    job = {"input": maps, "output": "out.zarr", "axes": ["time"], "chunks": [-1, 8, 16], **FIXED}
    job["func"] = lambda block: np.fft.rfft(block, axis=0)
    result = outcore.apply_along(**job, memory=least_cap(outcore.apply_along, **job) + spare)
    assert (result.metrics["passes"] > 1) == turns
    assert result.open().metadata.dimension_names == ("time", "lat", "lon")
    np.testing.assert_allclose(result.open()[:], np.fft.rfft(values, axis=0), atol=1e-4, strict=True)


def test_the_outputs_chunks_span_the_axes(rng):
    values = rng.random((300, 40, 50))
    result = outcore.apply_along(lambda block: np.sort(block, 0), stored(values, (1, 40, 50)), "out.zarr", axes=0)
    assert result.open().chunks[0] == 300 and result.open().chunks[1:] != (40, 50)
    np.testing.assert_array_equal(result.open()[:], np.sort(values, 0))


def test_two_inputs_along_two_axes(rng):
    def func(one, other):
        return (one * other).sum((0, 2), keepdims=True)

    one, other = rng.integers(0, 9, (2, 20, 30, 40))
    result = outcore.apply_along(func, [np.asfortranarray(one), other], "out.npy", axes=[0, -1])
    np.testing.assert_array_equal(result.open(), func(one, other), strict=True)


def test_a_data_array_keeps_its_other_coordinates(weather):
    job = {"axes": "time", "dtype": "complex64"}
    spectra = outcore.apply_along(lambda block: np.fft.rfft(block.astype(float), axis=0), weather.t2m, "o.zarr", **job)
    t2m = spectra.open().t2m
    assert set(t2m.coords) == {"lat", "lon", "zone", "height"} and t2m.dtype == "complex64"
    np.testing.assert_allclose(t2m, np.fft.rfft(weather.t2m.astype(float), axis=0), rtol=1e-6)


def test_attributes_are_kept_unless_the_shape_changes(weather):
    anomaly = outcore.apply_along(lambda block: block - block.mean(0), weather.t2m, "anomaly.zarr", "time").open()
    power = outcore.apply_along(lambda block: abs(np.fft.rfft(block, axis=0)), weather.t2m, "power.zarr", "time").open()
    assert (anomaly.t2m.attrs, power.t2m.attrs) == ({"units": "K"}, {})


def on_real_blocks(misbehave):
    """Passes the two trial calls."""
    calls = []

    def func(block):
        calls.append(None)
        return misbehave(block) if len(calls) > 2 else block

    return func


def test_an_exception_comes_out_as_itself_with_the_block():
    class Refusal(Exception):
        pass

    def refuse(block):
        raise Refusal

    with pytest.raises(Refusal, match=r"on the block \[\d+:\d+, \d+:\d+\]") as raised:
        outcore.map_overlap(on_real_blocks(refuse), np.ones((50, 60)), "out.zarr", depth=1)
    assert traceback.extract_tb(raised.tb)[-1].name == "refuse" and os.listdir() == []


@pytest.mark.parametrize(
    ("func", "keywords", "message"),
    [
        (
            lambda block: block[1:-1],
            {},
            r"a trial block, of the shape \(10,\), it returned \(8,\) and must return \(10,\)",
        ),
        (
            on_real_blocks(lambda block: block[1:]),
            {},
            r"the block \[\d:\d\], of the shape \(\d+,\), it returned \(\d,\)",
        ),
        (on_real_blocks(lambda block: block / 2), {}, "returned float64, which int64 cannot hold"),
        (lambda block: None, {}, "not None"),
        (lambda block: block * 1j, {"dtype": "float32"}, "complex128, which float32 cannot hold"),
        (abs, {"boundary": "constant", "fill": np.nan}, "^fill: int64 cannot hold nan"),
        (abs, {"boundary": "periodic"}, "^boundary: .*wrap"),
        (abs, {"depth": -1}, "^depth: "),
        (abs, {"input": [np.ones(3), np.ones(4)]}, "^input: .*one shape"),
        (abs, {"input": np.ones(0)}, "^input: .*empty"),
        (abs, {"input": [xr.DataArray(np.eye(2)), xr.DataArray(np.eye(2)).T]}, "^input: .*one order"),
        (abs, {"input": {"shape": [4], "dtype": "int8"}}, "^input: .*description"),
        ("in.zarr", {}, "^func: "),
    ],
)
def test_a_wrong_call_is_an_error_and_leaves_nothing(func, keywords, message):
    with pytest.raises(outcore.InputError, match=message):
        outcore.map_overlap(func, **{"input": np.arange(8), "output": "out.zarr", "depth": 1} | keywords)
    assert os.listdir() == []


def test_a_dropped_axis_is_an_error():
    with pytest.raises(outcore.InputError, match="keepdims"):
        outcore.apply_along(lambda block: block.sum(0), np.ones((3, 4)), "out.npy", axes=[0])


def test_a_block_that_is_kept_or_changed_harms_nothing(rng):
    values, kept = rng.random((600, 700)), []

    def func(block):
        result = block + np.roll(block, 1, 0)
        block[...] = len(block)
        kept.append(block)
        return result

    result = outcore.map_overlap(func, values, "out.npy", depth=1, boundary="wrap")
    np.testing.assert_array_equal(result.open(), values + np.roll(values, 1, 0))
    assert all((block == len(block)).all() for block in kept)


def test_arrays_that_a_function_makes_are_zeroed_and_can_grow():
    def func(block):
        np.ones(100_000)
        grown = np.arange(5.0)
        grown.resize(100_000, refcheck=False)
        return block + np.zeros(100_000).sum() + grown.sum()

    assert outcore.map_overlap(func, np.zeros(3), "out.npy", depth=0).open().tolist() == [10] * 3


@pytest.mark.skipif(os.cpu_count() == 1, reason="needs two cores")
def test_blocks_run_at_once():
    meeting = threading.Barrier(2, timeout=60)
    func = on_real_blocks(lambda block: (meeting.wait(), block)[1])
    outcore.map_overlap(func, np.ones(2), "out.npy", depth=0, machine={"base": "laptop-ssd", "cores": 2})


def test_two_functions_run_side_by_side(rng):
    values = rng.random((300, 300))
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda func: outcore.map_overlap(func, values, f"{func.__name__}.npy", 2), [np.sin, np.cos])
        np.testing.assert_allclose([result.open() for result in results], [np.sin(values), np.cos(values)])


def test_ctrl_c_stops_when_the_function_returns():
    calls = []

    def interrupt(block):
        calls.append(None)
        if len(calls) == 1:
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.1)
        return block

    with pytest.raises(KeyboardInterrupt):
        outcore.map_overlap(on_real_blocks(interrupt), np.broadcast_to(0.0, (4000, 4000)), "out.zarr", depth=0)
    assert len(calls) < 10 * os.cpu_count() and os.listdir() == []


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_cap_covers_what_the_function_allocates(fresh_python):
    fresh_python("""
        import warnings, numpy as np, outcore
        values = np.ones((2048, 4096))
        def greedy(block):
            return sum([block + shift for shift in range(12)])
        outcore.map_overlap(abs, values[:9], "warm.npy", depth=16)
        before, own = status("VmRSS"), status("RssAnon")
        outcore.map_overlap(greedy, values, "out.npy", depth=16, rate=10**7, memory="80MiB")
        assert 20 < status("VmHWM") - before <= 80, status("VmHWM") - before
        assert status("RssAnon") - own < 4, status("RssAnon") - own

        with warnings.catch_warnings(record=True) as caught:
            result = outcore.map_overlap(greedy, values, "o.npy", depth=16, rate=10**7, memory="80MiB", workspace=0)
        assert "passed its cap" in str(caught[0].message) and "passed its cap" in result.notes[0]
    """)
