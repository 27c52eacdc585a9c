"""Problems of every kind, their results and their errors, and the installed command."""

import json
import os
import pickle
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import outcore

COMMAND = [sys.executable, "-m", "outcore"]
HALO = {"kind": "halo", "shape": [512, 512], "depth": 1, "ranks": 72, "point_time": "2 ns"}
KINDS = sorted(folder.name for folder in (Path(__file__).parents[2] / "problems").iterdir() if folder.is_dir())


def command(*arguments, code=0):
    ended = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
    assert ended.returncode == code, ended.stderr
    return ended


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_gives_what_the_command_does(kind):
    Path("problem.yaml").write_text(command("new", kind).stdout)
    ours = outcore.solve(Path("problem.yaml"), max_steps=2000, time_limit=1000)
    theirs = json.loads(command("solve", "problem.yaml", "--json", "--max-steps=2000", "--time-limit=1000s").stdout)
    assert ours.verification["verdict"] == "passed"
    assert outcore.verify("problem.yaml", ours).objective["value"] == pytest.approx(ours.objective["value"])
    assert list(ours.to_dict()) == list(theirs)
    # Where there is a reserve, the command's also has the interpreter.
    if "bytes_written" not in theirs["metrics"]:
        assert ours.to_dict() == theirs


def test_a_result_has_the_commands_forms():
    Path("halo.json").write_text(json.dumps(HALO))
    result = outcore.solve(HALO)
    assert np.prod(result.scheme["grid"]) == 72
    assert repr(result) == command("solve", "halo.json").stdout.rstrip()
    assert "scheme" in dir(result) and not hasattr(result, "measured")
    assert result.to_html().lower().startswith("<!doctype html") and "&lt;svg" in result._repr_html_()
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
    with pytest.raises(outcore.InputError, match="nothing was run"):
        result.open()


def test_numpy_values_stand_for_numbers_and_lists():
    given = HALO | {"shape": np.array([512, 512]), "depth": np.uint8(1), "ranks": Fraction(72)}
    assert outcore.solve(given).to_dict() == outcore.solve(HALO).to_dict()


def test_a_scheme_may_be_a_result_its_scheme_or_a_file():
    best = outcore.solve(HALO)
    Path("scheme.json").write_text(json.dumps(best.to_dict()))
    for scheme in [best, best.scheme, best.to_dict(), "scheme.json"]:
        assert outcore.verify(HALO, scheme).objective["value"] == best.objective["value"]


def test_paths_in_a_file_are_relative_to_it(folder):
    os.mkdir("job")
    np.save("job/in.npy", np.arange(5))
    Path("job/copy.yaml").write_text("{kind: rechunk, input: in.npy, output: out.npy}")
    result = outcore.run("job/copy.yaml")
    os.chdir("job")
    assert result.output == folder / "job/out.npy" and result.open().tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"chunk": [2]}, r"^chunk: .*chunks"),
        ({"memory": "lots"}, r"^memory: "),
        ({"chunks": {"time": 2}}, r"^chunks: .*time"),
        ({"chunks": [object()]}, r"^chunks: .*`object`"),
        ({"scratch": "nowhere"}, r"^scratch nowhere: there is no such folder"),
        ({"kind": "halo"}, r"^kind: "),
    ],
)
def test_an_error_names_the_keyword(keywords, message):
    with pytest.raises(ValueError, match=message) as raised:
        outcore.rechunk(np.arange(4), "out.zarr", **keywords)
    assert type(raised.value) is outcore.InputError and os.listdir() == []


def test_an_output_is_replaced_only_by_force():
    outcore.rechunk(np.arange(2), "out.npy")
    with pytest.raises(outcore.InputError, match="pass force=True"):
        outcore.rechunk(np.arange(3), "out.npy")
    assert outcore.rechunk(np.arange(3), "out.npy", force=True).open().tolist() == [0, 1, 2]


def test_an_infeasible_run_says_what_would_do():
    assert outcore.rechunk(np.arange(4), "out.npy", memory="1MiB", dry_run=True).status == "infeasible"
    with pytest.raises(outcore.InfeasibleError) as raised:
        outcore.rechunk(np.arange(4), "out.npy", memory="1MiB")
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.limit == 1 << 20
    assert outcore.rechunk(np.arange(4), "out.npy", memory=error.need, dry_run=True).status == "optimal"
    assert os.listdir() == []


def test_a_rejected_scheme_is_not_run():
    problem = {"kind": "rechunk", "input": np.ones((8, 8)), "output": "out.zarr", "chunks": [4, 4]}
    with pytest.raises(outcore.InfeasibleError, match="whole-chunks"):
        outcore.run(problem, {"passes": [{"block": [3, 8], "buffers": 1}]})
    assert os.listdir() == []


def test_a_full_disk_is_an_os_error():
    with pytest.raises(OSError, match="not enough space") as raised:
        outcore.rechunk(np.broadcast_to(0.0, (1 << 28, 1 << 28)), "out.npy")
    assert type(raised.value) is outcore.StoppedError


def test_the_command_has_its_exit_codes():
    assert command("--version").stdout == f"outcore {outcore.__version__}\n"
    assert "Traceback" not in command("solve", "missing.yaml", code=2).stderr
    assert "Usage: outcore" in command("nonsense", code=2).stderr
