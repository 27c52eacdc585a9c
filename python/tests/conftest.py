import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import xarray as xr


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test works in an empty folder of its own."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True, scope="session")
def ctrl_c():
    """A shell starts a job in the background with Ctrl-C ignored, and Python then leaves it so."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def weather(rng):
    """Two variables on 96 days, with coordinates of several types."""
    t2m = rng.normal(280, 10, (96, 6, 8)).astype("float32")
    return xr.Dataset(
        {"t2m": (("time", "lat", "lon"), t2m, {"units": "K"}), "land": (("lat", "lon"), rng.random((6, 8)) < 0.5)},
        {
            "time": np.datetime64("2020-01-01", "ns") + np.arange(96) * np.timedelta64(1, "D"),
            "lat": np.linspace(-50, 50, 6),
            "lon": np.arange(8) * 45,
            "zone": ("lat", np.array(["south", "a", "b", "c", "d", "nörth"], object)),
            "height": 2.0,
        },
        {"title": "weather", "levels": np.int16(3)},
    )


@pytest.fixture
def fresh_python():
    """Runs a script in a new interpreter, in which `status` reads a figure of the process, with sizes in MiB."""
    prelude = """
        import re
        def status(name):
            with open("/proc/self/status") as file:
                number, unit = re.search(name + r":\\s*(\\d+)( kB)?", file.read()).groups()
            return int(number) / 1024 if unit else int(number)
    """

    def run(script):
        text = textwrap.dedent(prelude) + textwrap.dedent(script)
        ended = subprocess.run([sys.executable, "-c", text], capture_output=True, text=True, timeout=300)
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended

    return run
