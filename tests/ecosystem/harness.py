"""What the scripts here share. Each runs in an empty folder, with the binary's path in OUTCORE."""

import json
import os
import subprocess
import sys
import warnings

import numpy as np

# How many cases each seeded comparison draws.
CASES = int(os.environ.get("OUTCORE_CASES", 40))


def attempt(kind, *flags, **fields):
    problem = {"kind": kind, "memory": "128 MiB", **fields}
    command = [os.environ["OUTCORE"], "run", "-", "--force", "--json", *flags]
    return subprocess.run(command, input=json.dumps(problem), text=True, capture_output=True)


def run(kind, *flags, **fields):
    ending = attempt(kind, *flags, **fields)
    assert ending.returncode == 0, (fields, ending.stdout, ending.stderr)
    return json.loads(ending.stdout)


def assert_refused(cause, kind, **fields):
    ending = attempt(kind, **fields)
    assert ending.returncode == 2 and cause in ending.stderr, (fields, ending.returncode, ending.stderr)


def copy(source, output, **fields):
    return run("rechunk", input=source, output=output, **fields)


def correlate(source, output, weights=(1,), **fields):
    return run("stencil", input=source, output=output, kernel={"weights": weights}, **fields)


def read(source):
    """An array as outcore reads it."""
    copy(source, "read.npy")
    return np.load("read.npy")


def notes(result):
    return "\n".join(result.get("notes", []))


def edit(path, **changes):
    with open(path) as file:
        metadata = json.load(file)
    with open(path, "w") as file:
        json.dump(metadata | changes, file)


def assert_same(found, expected, context=None):
    """The same type and bits, in either byte order."""
    little = expected.dtype.newbyteorder("<")
    assert (found.shape, found.dtype.newbyteorder("<")) == (expected.shape, little), (context, found.dtype)
    assert found.astype(little).tobytes() == expected.astype(little).tobytes(), (context, found, expected)


def main(tests):
    """Runs each `test_` function of a script in a folder of its own, or only those that the command line names."""
    warnings.simplefilter("ignore")
    top = os.getcwd()
    for name in sys.argv[1:] or [name for name in tests if name.startswith("test_")]:
        os.mkdir(os.path.join(top, name))
        os.chdir(os.path.join(top, name))
        tests[name]()
