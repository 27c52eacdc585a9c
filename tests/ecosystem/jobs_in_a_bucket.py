"""Jobs whose folder, inputs and output are in a bucket. `object_stores.py` calls these with its server."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import scipy.ndimage
import xarray as xr
import zarr
from datasets import month
from harness import assert_same

VALUES = np.random.default_rng(1).random((48, 40), "float32")
# On storage this slow, small arrays are worth cutting into parts.
SLOW = {"cores": 2, "store": {"read": "20 kB/s", "write": "20 kB/s"}}


def outcore(*arguments, code=0):
    ending = subprocess.run([os.environ["OUTCORE"], *map(str, arguments), "--json"], text=True, capture_output=True)
    assert ending.returncode == code, ending.stderr
    return ending.stderr if code else json.loads(ending.stdout)


def write_problem(**fields):
    Path("job.json").write_text(json.dumps({"memory": "256 MiB", "machine": SLOW, **fields}))
    return "job.json"


def keys(server, url):
    prefix = url.removeprefix("s3://") + "/"
    return sorted(key.removeprefix(prefix) for key in server.files.find(prefix))


def workers_share_scratch_and_shards(server):
    source, output, folder = (f"s3://data/jobs/{name}" for name in ("in.zarr", "out.zarr", "steps"))
    zarr.create_array(source, data=VALUES, chunks=(4, 40), storage_options=server.options())
    steps = {"kernel": {"max": {"size": 3}}, "steps": 2, "snapshots": 1, "chunks": [8, 20], "shards": [16, 40]}
    problem = write_problem(kind="stencil", input=source, output=output, workers=3, **steps)
    stages = outcore("job", "new", problem, folder)["stages"]
    assert len(stages) == 2 and all(stage["parts"] > 1 for stage in stages), stages
    assert "another run has claimed this" in outcore("run", problem, code=2)

    for index, stage in enumerate(stages):
        for part in reversed(range(stage["parts"])):
            command = [os.environ["OUTCORE"], "job", "work", folder, f"--stage={index}", f"--part={part}"]
            copies = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
            assert [copy.wait() for copy in copies] == [0, 0]
        assert "zarr.json" not in keys(server, output)
    outcore("job", "finish", folder)

    found = zarr.open_array(output, mode="r", storage_options=server.options())[...]
    assert_same(found, np.stack([scipy.ndimage.maximum_filter(VALUES, size) for size in (3, 5)]))
    assert keys(server, folder) == ["finished.json", "plan.json"]
    assert not [key for key in keys(server, output) if key.startswith(".")]


def a_dataset_goes_to_a_bucket_from_a_local_job(server):
    month(1).chunk(time=8).to_zarr("month.zarr")
    output = "s3://data/jobs/series.zarr"
    problem = write_problem(kind="rechunk", input="month.zarr", output=output, chunks={"time": 4})
    outcore("run", problem, "--job", "local")
    assert xr.open_zarr(output, storage_options=server.options()).identical(xr.open_zarr("month.zarr"))
    # Only a group that outcore wrote whole may be replaced.
    outcore("run", problem, "--job", "again", "--force")


def a_changed_object_is_refused(server):
    source, folder = "s3://data/jobs/changing.zarr", "s3://data/jobs/copy"
    array = zarr.create_array(source, data=VALUES, chunks=(24, 40), storage_options=server.options())
    outcore("job", "new", write_problem(kind="rechunk", input=source, output="copy.zarr"), folder)
    array[0, 0] = 7
    assert f"{source}: this input has changed" in outcore("job", "work", folder, "--stage=0", "--part=0", code=2)


CHECKS = [workers_share_scratch_and_shards, a_dataset_goes_to_a_bucket_from_a_local_job, a_changed_object_is_refused]
