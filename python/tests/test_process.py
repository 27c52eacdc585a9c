"""What a call does to the process around it."""

import json
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import outcore

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


class Slow:
    """Zeros that take a while to read."""

    dtype = np.dtype("uint8")

    def __init__(self, rows, on_read=lambda: time.sleep(0.02)):
        self.shape, self.on_read = (rows, 1 << 20), on_read

    def __getitem__(self, box):
        self.on_read()
        return np.broadcast_to(np.uint8(0), self.shape)[box]


@on_linux
def test_a_call_adds_no_more_than_its_memory_and_gives_it_back(fresh_python):
    fresh_python("""
        import numpy as np, outcore, xarray as xr
        own = np.ones(1 << 27)
        maps = xr.DataArray(own[: 1 << 24].reshape(256, 256, 256), dims=["time", "lat", "lon"])
        calls = [
            lambda **cap: outcore.rechunk(maps, "maps.zarr", chunks={"time": 1, "lat": -1, "lon": -1}, **cap),
            lambda **cap: outcore.rechunk("maps.zarr", "series.zarr", chunks=[-1, 16, 16], compressor="zstd", **cap),
        ]
        before, anonymous = status("VmRSS"), status("RssAnon")
        assert before > 1024
        for call in calls:
            result = call(memory="64MiB")
            assert 8 < status("VmHWM") - before <= 64, (status("VmHWM") - before, result)
            assert 0 < result.measured["peak_memory_bytes"] <= 64 << 20
        # The library's code stays mapped, and `malloc` keeps a little for each of its heaps.
        assert status("RssAnon") - anonymous < 12, status("RssAnon") - anonymous
    """)


@on_linux
def test_a_hundred_calls_leak_nothing(fresh_python):
    fresh_python("""
        import os, sys, time, numpy as np, outcore
        values = np.ones((256, 256))
        def after(calls):
            for _ in range(calls):
                outcore.rechunk(values, "out.zarr", force=True)
                outcore.map_overlap(abs, values, "out.zarr", depth=1, force=True)
            return status("RssAnon"), status("Threads"), len(os.listdir("/proc/self/fd")), sys.getrefcount(values)
        _, threads, files, references = after(0)
        warm, *_ = after(25)
        memory, *counts = after(50)
        assert counts == [threads, files, references], (counts, threads, files, references)
        assert memory - warm < 4, memory - warm
        assert os.listdir() == ["out.zarr"]
    """)


def test_two_calls_run_side_by_side():
    meeting = threading.Barrier(2, timeout=60)
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda name: outcore.rechunk(Slow(1, meeting.wait), name), ["one.npy", "two.npy"])
        assert [result.open().shape for result in results] == [(1, 1 << 20)] * 2


def test_ctrl_c_stops_a_run_and_leaves_nothing():
    reads = []

    def on_read():
        reads.append(None)
        time.sleep(0.02)
        if len(reads) == 5:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        outcore.rechunk(Slow(500, on_read), "out.zarr")
    assert len(reads) < 100 and os.listdir() == []


def test_ctrl_c_stops_a_search_during_which_other_threads_run(rng):
    jobs = {f"job{n}": {"processors": rng.integers(1, 9), "time": f"{rng.integers(1, 99)} s"} for n in range(60)}
    started = time.monotonic()
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        outcore.solve({"kind": "gang", "processors": 13, "slice": "1 s", "jobs": jobs}, time_limit=120)
    assert time.monotonic() - started < 100


def test_progress_shows_only_where_it_is_wanted(capsys):
    shares = []
    outcore.rechunk(Slow(80), "called.zarr", progress=shares.append, memory="64MiB")
    assert shares == sorted(shares) and any(0 < share < 1 for share in shares) and shares[-1] == 1
    outcore.rechunk(Slow(80), "quiet.zarr")
    assert capsys.readouterr() == ("", "")
    outcore.rechunk(Slow(80), "shown.zarr", progress=True)
    shown = capsys.readouterr().err
    assert "\rrunning: " in shown and shown.endswith(" \r")


def test_progress_shows_in_a_notebook(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    outcore.rechunk(Slow(80), "out.zarr")
    assert "running: " in capsys.readouterr().err


def test_only_numpy_is_needed(fresh_python):
    fresh_python("""
        import sys, outcore
        assert "numpy" not in sys.modules
        import numpy as np
        outcore.rechunk(np.ones(3), "out.npy").open()
        assert not {"zarr", "xarray", "dask", "pandas"} & set(sys.modules)
    """)


@on_linux
def test_the_command_holds_its_cap_with_the_interpreter_counted_in(fresh_python):
    np.save("in.npy", np.ones((4096, 4096)))
    with open("problem.json", "w") as file:
        json.dump({"kind": "rechunk", "input": "in.npy", "output": "out.npy", "axes": [1, 0], "memory": "56MiB"}, file)
    ended = fresh_python("""
        import sys, outcore.__main__
        sys.argv = ["outcore", "run", "problem.json", "--json"]
        assert outcore.__main__.main() == 0
        assert status("VmHWM") <= 56, status("VmHWM")
    """)

    def least(result):
        return result["reasons"][0]["need"]

    assert json.loads(ended.stdout)["measured"]["peak_memory_bytes"] <= 56 << 20
    alone = outcore.rechunk("in.npy", "out.npy", memory=1, dry_run=True).to_dict()
    hosted = fresh_python("""
        import sys, outcore.__main__
        sys.argv = ["outcore", "solve", "problem.json", "--json", "--set=memory=1", "--set=axes=[0, 1]"]
        outcore.__main__.main()
    """)
    assert least(json.loads(hosted.stdout)) >= least(alone) + (8 << 20)
