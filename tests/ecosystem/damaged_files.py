"""A file that is cut short or lies is refused by its name, with no panic and no large allocation."""

import json
import os
import random
import subprocess
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import tifffile
from harness import assert_refused, main

MUTATIONS = int(os.environ.get("OUTCORE_MUTATIONS", 25))
VALUES = np.arange(2 * 20 * 16, dtype="i2").reshape(2, 20, 16) % 50
LIES = [b"\0", b"\1", b"\x7f", b"\xff", bytes(4), b"\xff" * 4, b"\xff" * 8, b"\0\0\0\x40", b"\x40\0\0\0", b"99"]


def damage(member=""):
    intact = Path("intact").read_bytes()
    draw = random.Random(0)
    for length in 5, 30, len(intact) // 3, len(intact) * 2 // 3:
        Path("damaged").write_bytes(intact[:length])
        assert_refused("damaged", "rechunk", input="damaged" + member, output="out.npy")
    # Much of an HDF5 file is empty, so the lies go near bytes that are not.
    places = [place for place in range(len(intact) - 8) if any(intact[max(0, place - 3) : place + 2])]
    problem = json.dumps({"kind": "rechunk", "input": "damaged" + member, "output": "out.npy", "memory": "64 MiB"})
    refusals = 0
    for _ in range(MUTATIONS):
        mutant = bytearray(intact)
        changes = [(draw.choice(places), draw.choice([*LIES, draw.randbytes(1)])) for _ in range(draw.randint(1, 3))]
        for place, lie in changes:
            mutant[place : place + len(lie)] = lie
        Path("damaged").write_bytes(mutant)
        # An array with unwritten chunks may be of any size, so a huge one is only planned.
        planned = outcore("solve", problem, "--max-events=1")
        is_small = planned.returncode == 0 and json.loads(planned.stdout)["metrics"]["bytes_written"] < 1e6
        ending = outcore("run", problem, "--force") if is_small else planned
        is_refused = ending.returncode == 2 and "damaged" in ending.stderr
        assert is_refused or ending.returncode in (0, 1), (changes, ending.returncode, ending.stderr)
        assert "panicked" not in ending.stderr, (changes, ending.stderr)
        refusals += is_refused
    assert refusals > 0


def outcore(command, problem, flag):
    limited = ["sh", "-c", 'ulimit -d 300000 && exec "$@"', "sh", os.environ["OUTCORE"], command, "-", "--json", flag]
    return subprocess.run(limited, input=problem, text=True, capture_output=True, timeout=60)


def test_netcdf():
    for format in "NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA", "NETCDF4":
        with netCDF4.Dataset("intact", "w", format=format) as file:
            for name, length in {"t": None, "y": 4, "x": 3}.items():
                file.createDimension(name, length)
            file.createVariable("x", "f4", ("x",))[:] = range(3)
            file.createVariable("a", "i2", ("t", "y", "x"), zlib=True)[:] = VALUES[:, :4, :3]
            file["a"].setncatts({"units": "K", "scale_factor": 0.5})
        damage("/a")


def test_hdf5():
    for libver, maxshape in ("earliest", None), ("latest", None), ("latest", (None, 20, 16)):
        with h5py.File("intact", "w", libver=libver) as file:
            options = {"chunks": (1, 8, 16), "maxshape": maxshape, "compression": "lzf", "shuffle": True}
            array = file.create_dataset("g/a", data=VALUES, **options)
            array.attrs.update({"units": "K", "range": [0, 50]})
            file["t"] = [1, 2]
            file["t"].make_scale()
            array.dims[0].attach_scale(file["t"])
        damage("/g/a")


def test_tiff():
    for options in [
        {"compression": "lzw", "predictor": True, "rowsperstrip": 8},
        {"compression": "packbits", "tile": (16, 16), "bigtiff": True},
        {"compression": "zlib", "ome": True},
        {"imagej": True, "truncate": True},
    ]:
        tifffile.imwrite("intact", VALUES.astype("u1") // 20, **options)
        damage()


main(globals())
