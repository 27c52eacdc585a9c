"""Inputs and outputs in a bucket and on a web server. Every request goes to a server that this script has started."""

import collections
import json
import os
import re
import signal
import ssl
import subprocess
import threading
from pathlib import Path

import h5py
import jobs_in_a_bucket
import numpy as np
import scipy.ndimage
import tifffile
import xarray as xr
import zarr
from datasets import month, write_month
from harness import assert_refused, assert_same, attempt, copy, correlate, main, read, run
from s3 import CUT, LOSE, SECRET, Answer, Proxy, Server

VALUES = np.random.default_rng(0).random((48, 200), "float32")
IS_CHUNK = re.compile(r"/c/\d+/\d+$").search


def put_array(url, values=VALUES, chunks=(16, 100), **settings):
    zarr.create_array(url, data=values, chunks=chunks, storage_options=server.options(), overwrite=True, **settings)
    return url


def get_array(url):
    return zarr.open_array(url, mode="r", storage_options=server.options())[...]


def keys(url):
    prefix = url.removeprefix("s3://") + "/"
    return sorted(key.removeprefix(prefix) for key in server.files.find(url) if key.startswith(prefix))


def through(proxy):
    return {"storage": {"endpoint": proxy.endpoint}}


def outcore(command, *flags, environment=None, **fields):
    """Without --force."""
    Path("problem.json").write_text(json.dumps({"kind": "rechunk", "memory": "128 MiB", **fields}))
    arguments = [os.environ["OUTCORE"], command, "problem.json", *flags]
    return subprocess.run(arguments, text=True, capture_output=True, env=environment)


def assert_ends(ending, code, cause):
    assert ending.returncode == code and cause in ending.stderr, (ending.returncode, ending.stderr)


def once(action, is_due):
    """A fault that does something else to the store before the first request that is due."""
    first = threading.Lock()

    def fault(request):
        if is_due(request) and first.acquire(blocking=False):
            action()

    return fault


def test_a_dataset_goes_from_bucket_to_bucket():
    for version in (2, 3):
        source, output = f"s3://public/year{version}.zarr", f"s3://data/deep/series{version}.zarr"
        month(1).chunk(time=8).to_zarr(source, zarr_format=version, storage_options=server.options())
        copy(source, output, chunks={"time": -1, "lat": 3})
        # It is a group as outcore wrote it, so it can be replaced.
        assert_ends(outcore("run", input=source, output=output), 2, "this group exists")
        copy(source, output, chunks={"time": -1, "lat": 5})
        found = xr.open_zarr(output, consolidated=True, storage_options=server.options())
        xr.testing.assert_identical(found.load(), xr.open_zarr(source, storage_options=server.options()).load())
        assert found.t2m.encoding["chunks"] == (31, 5, 12) and ".outcore-claim" not in keys(output)

        copy(f"{server.endpoint}/public/year{version}.zarr", "web.zarr")
        xr.testing.assert_identical(xr.open_zarr("web.zarr").load(), found)
        server.files.pipe(f"{output}/notes.txt", b"mine")
        assert_refused("has changed since outcore wrote it", "rechunk", input=source, output=output)


def test_every_format_is_read_from_a_bucket_and_from_the_web():
    np.save("a.npy", VALUES)
    VALUES.tofile("a.bin")
    tifffile.imwrite("a b.tif", VALUES, compression="zlib", rowsperstrip=5)
    xr.Dataset({"v": (("y", "x"), VALUES)}).to_netcdf("a.nc", format="NETCDF3_CLASSIC")
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("group/v", data=VALUES, chunks=(7, 64), compression="gzip")
    for name in ("a.npy", "a.bin", "a b.tif", "a.nc", "a.h5"):
        server.files.put(name, f"public/formats/{name}")
    put_array("s3://public/formats/shards.zarr", chunks=(4, 50), shards=(20, 100))
    put_array("s3://public/formats/plain.zarr", compressors=None, zarr_format=2)
    for top in ("s3://public/formats", f"{server.endpoint}/public/formats"):
        for name in ("a.npy", "a b.tif", "a.nc/v", "a.h5/group/v", "shards.zarr", "plain.zarr/"):
            assert_same(read(f"{top}/{name}"), VALUES, name)
        assert_same(read({"path": f"{top}/a.bin", "shape": VALUES.shape, "dtype": "float32"}), VALUES)
        assert_refused("there is no such object", "rechunk", input=f"{top}/absent.nc", output="out.zarr")


def test_many_files_by_a_pattern_or_a_list():
    for number in (1, 2, 10):
        write_month(number, f"m{number}.nc")
        server.files.put(f"m{number}.nc", f"data/months/y2001/m{number}.nc")
    copy({"files": "m*.nc", "along": "time"}, "expected.zarr")
    listed = [f"s3://data/months/y2001/m{number}.nc" for number in (1, 2, 10)]
    for files in ("s3://data/months/y*/m*.nc", "s3://data/months/**/m?*.nc", listed):
        copy({"files": files, "along": "time"}, "found.zarr")
        xr.testing.assert_identical(xr.open_zarr("found.zarr"), xr.open_zarr("expected.zarr"))
    for files, cause in [
        ("s3://data/months/*.nc", "no object matches"),
        (f"{server.endpoint}/public/*.nc", "cannot be listed"),
        (["m1.nc", listed[1]], "all paths or all URLs"),
    ]:
        assert_refused(cause, "rechunk", input={"files": files, "along": "time"}, output="out.zarr")


def test_every_kind_writes_to_a_bucket():
    source = put_array("s3://data/kinds/in.zarr", dimension_names=["y", "x"])
    weights = [[1, 2, 1]]
    correlate(source, "s3://data/kinds/group.zarr/smooth", weights)
    run("reduce", input=source, output="s3://data/kinds/group.zarr/top", statistic="max", window={"y": -1})
    group = xr.open_zarr("s3://data/kinds/group.zarr", consolidated=False, storage_options=server.options())
    np.testing.assert_allclose(group.smooth, scipy.ndimage.correlate(VALUES, weights), rtol=1e-6)
    assert_same(group.top.values, VALUES.max(0))
    np.save("b.npy", VALUES.T)
    run("matmul", left=source, right="b.npy", output="s3://data/kinds/product.zarr")
    np.testing.assert_allclose(get_array("s3://data/kinds/product.zarr"), VALUES @ VALUES.T, rtol=1e-5)


def test_shards_and_large_chunks_go_in_parts():
    values = np.random.default_rng(1).integers(1, 255, (2100, 4200), "uint8")
    values[2048:, 4096:] = 0
    np.save("in.npy", values)
    for name, fields, count in [
        ("shards", {"chunks": [512, 512], "shards": [2560, 4096], "compressor": "zstd"}, 2),
        ("small-shards", {"chunks": [512, 512], "shards": [2048, 2048], "compressor": "none"}, 5),
        ("plain", {"chunks": [-1, -1], "compressor": "none"}, 1),
        ("packed", {"chunks": [-1, -1], "compressor": "zstd"}, 1),
    ]:
        with Proxy(server) as proxy:
            copy("in.npy", f"s3://data/{name}.zarr", **fields, **through(proxy))
        assert_same(get_array(f"s3://data/{name}.zarr"), values, name)
        assert len(keys(f"s3://data/{name}.zarr")) == count + 1
        assert any("partNumber=2" in request.path for request in proxy.requests) == (name != "small-shards")
        # Each went up when it was complete, and did not wait on the local disk for the last look at the claim.
        last_look = max(at for at, request in enumerate(proxy.requests) if request.method == "GET")
        assert not any("/c/" in request.path for request in proxy.requests[last_look:])


def test_the_cap_pays_for_the_requests_in_flight():
    cloud = {"machine": {"base": "cloud-vm", "cores": 2, "store": {"latency": "50 ms"}}}
    values = np.random.default_rng(2).random((48, 256, 1024), "float32")
    np.save("in.npy", values)
    for compressor, cap in [("none", 96), ("zstd", 128)]:
        source, output = f"s3://data/{compressor}.zarr", f"s3://data/{compressor}-copy.zarr"
        copy("in.npy", source, chunks=[1, -1, -1], compressor=compressor)
        with Proxy(server, latency=0.05) as proxy:
            result = copy(source, output, chunks=[2, 128, -1], memory=f"{cap} MiB", **cloud, **through(proxy))
        assert_same(get_array(output), values)
        assert 4 < proxy.most_waiting["PUT"] <= result["scheme"]["in_flight"] and proxy.most_waiting["GET"] > 4
        assert result["measured"]["peak_memory_bytes"] <= cap << 20

    def plan(command, *arguments, memory="128 MiB"):
        fields = {"input": source, "output": "s3://data/plan.zarr", "memory": memory, **cloud}
        ending = outcore(command, *arguments, "--json", **fields)
        return json.loads(ending.stdout)

    def written(in_flight):
        Path("scheme.json").write_text(json.dumps(best | {"scheme": best["scheme"] | {"in_flight": in_flight}}))
        return plan("verify", "scheme.json")

    best = plan("solve")
    assert best["scheme"]["in_flight"] < plan("solve", memory="1 GiB")["scheme"]["in_flight"]
    least = plan("solve", memory="1 MiB")["reasons"][0]["need"]
    assert plan("solve", memory=least)["scheme"]["in_flight"] == 1
    assert written(best["scheme"]["in_flight"])["objective"]["value"] == best["objective"]["value"]
    times = [written(count)["objective"]["value"] for count in (1, 2, 4)]
    assert times[0] >= 48 * 0.05 and times[0] > times[1] > times[2] > best["objective"]["value"]
    assert written(64)["status"] == "rejected"
    assert "in_flight" not in copy("in.npy", "local.npy")["scheme"]


def test_a_batch_solves_again_when_a_remote_input_has_changed():
    def planned_bytes(values):
        problem = {"kind": "rechunk", "input": put_array("s3://data/batch.zarr", values), "memory": "128 MiB"}
        Path("copy.json").write_text(json.dumps(problem))
        subprocess.run(
            [os.environ["OUTCORE"], "batch", "copy.json", "--out", "results"], check=True, capture_output=True
        )
        [result] = Path("results/cases").glob("copy-*.json")
        return json.loads(result.read_text())["metrics"]["bytes_read"]

    assert [planned_bytes(VALUES), planned_bytes(VALUES[:16])] == [VALUES.nbytes, VALUES[:16].nbytes]


def test_an_output_too_large_for_the_disk_is_refused_though_its_input_cannot_be_listed():
    huge = {"shape": (10**8, 10**8), "chunks": (1000, 1000), "dtype": "float32"}
    zarr.create_array("s3://public/huge.zarr", **huge, storage_options=server.options())
    ending = outcore("run", input=f"{server.endpoint}/public/huge.zarr", output="out.zarr")
    assert_ends(ending, 3, "not enough space")


def test_only_no_such_key_is_a_missing_chunk():
    source = put_array("s3://data/holes.zarr", fill_value=7)
    server.files.rm(f"{source}/c/0/0")
    expected = VALUES.copy()
    expected[:16, :100] = 7
    assert_same(read(source), expected)
    for answer, cause in [
        (Answer(403, "<Code>AccessDenied</Code><Token>leaked</Token>"), "403 Forbidden (AccessDenied)"),
        (Answer(404, "<Code>NoSuchBucket</Code>"), "NoSuchBucket"),
        (Answer(405), "405"),
    ]:
        with Proxy(server) as proxy:
            proxy.fault = lambda request, answer=answer: answer if request.path.endswith("c/2/1") else None
            ending = attempt("rechunk", input=source, output="s3://data/never.zarr", **through(proxy))
        assert_ends(ending, 3, "holes.zarr/c/2/1: the server answered")
        assert cause in ending.stderr and "leaked" not in ending.stderr and not keys("s3://data/never.zarr")


def test_passing_faults_are_retried():
    source = put_array("s3://data/sound.zarr")
    for number, trouble in enumerate([Answer(503), Answer(403), CUT, LOSE]):
        seen = collections.Counter()

        def fault(request, seen=seen, trouble=trouble):
            if IS_CHUNK(request.path) or request.path.endswith("claim") or "list-type" in request.path:
                seen[request.method, request.path] += 1
                return trouble if seen[request.method, request.path] == 1 else None

        with Proxy(server) as proxy:
            proxy.fault = fault
            copy(source, f"s3://data/retried{number}.zarr", **through(proxy))
        assert_same(get_array(f"s3://data/retried{number}.zarr"), VALUES, trouble)


def test_a_lasting_fault_is_an_error_and_leaves_nothing():
    np.save("in.npy", VALUES)
    for answer, attempts in [(Answer(403), 3), (Answer(503), 8)]:
        with Proxy(server) as proxy:
            proxy.fault = lambda request, answer=answer: answer if request.path.endswith("c/1/0") else None
            ending = attempt("rechunk", input="in.npy", output="s3://data/no.zarr", chunks=[16, 100], **through(proxy))
        assert_ends(ending, 3, f"no.zarr/c/1/0: the server answered {answer.status}")
        assert sum(request.path.endswith("c/1/0") for request in proxy.requests) == attempts
        assert not keys("s3://data/no.zarr")


def test_an_input_that_changes_is_an_error():
    def put_file(values):
        np.save("in.npy", values)
        server.files.put("in.npy", "public/moving.npy")

    source, large = put_array("s3://public/moving.zarr"), np.tile(VALUES, 4)
    for url, change in [
        (source, lambda: server.files.rm(f"{source}/c/2/1")),
        (source, lambda: server.files.copy(f"{source}/c/0/0", f"{source}/c/1/1")),
        ("s3://public/moving.npy", lambda: put_file(large + 1)),
    ]:
        put_file(large)
        with Proxy(server) as proxy:
            proxy.fault = once(change, lambda request: request.method == "PUT")
            ending = attempt("rechunk", input=url, output="s3://data/mixed.zarr", **through(proxy))
        assert_ends(ending, 3, "this input was changed")
        assert not keys("s3://data/mixed.zarr")


def test_an_output_is_claimed_and_its_metadata_comes_last():
    np.save("in.npy", VALUES)
    output = "s3://data/claims/out.zarr"
    fields = {"input": "in.npy", "output": output, "chunks": [16, 100]}
    put_array(output, VALUES + 1, chunks=(4, 200))
    assert_ends(outcore("run", **fields), 2, "this array exists")
    with Proxy(server) as proxy:
        seen = []
        proxy.fault = once(lambda: seen.extend(keys(output)), lambda request: IS_CHUNK(request.path))
        run("rechunk", **fields, **through(proxy))
    puts = [
        request.path.removeprefix("/data/claims/out.zarr/") for request in proxy.requests if request.method == "PUT"
    ]
    assert (puts[0], puts[-1], len(puts)) == (".outcore-claim", "zarr.json", 8) and "zarr.json" not in seen
    assert keys(output) == sorted(puts[1:])
    assert_same(get_array(output), VALUES)

    # Another run takes it over: this one publishes nothing, and removes nothing.
    with Proxy(server) as proxy:
        proxy.fault = once(
            lambda: server.files.pipe(f"{output}/.outcore-claim", b"other"), lambda at: IS_CHUNK(at.path)
        )
        assert_ends(attempt("rechunk", **fields, **through(proxy)), 3, "another run has taken over")
    assert "zarr.json" not in keys(output) and server.files.cat(f"{output}/.outcore-claim") == b"other"
    assert_ends(outcore("run", **fields), 2, "another run has claimed this")
    run("rechunk", **fields)
    assert_same(get_array(output), VALUES)

    # Of two runs that both find a prefix empty, one gets it.
    with Proxy(server) as proxy:
        rival = "s3://data/claims/raced.zarr"
        proxy.fault = once(
            lambda: server.files.pipe(f"{rival}/.outcore-claim", b"other"), lambda at: at.method == "PUT"
        )
        assert_ends(attempt("rechunk", input="in.npy", output=rival, **through(proxy)), 3, "has just taken this")
    assert server.files.cat(f"{rival}/.outcore-claim") == b"other"


def test_what_is_never_replaced():
    source = put_array("s3://data/kept/in.zarr")
    put_array("s3://data/kept/annotated.zarr")
    for key in ("annotated.zarr/notes.txt", "photos.zarr/cat.jpg", "object.zarr"):
        server.files.pipe(f"data/kept/{key}", b"mine")
    before = keys("s3://data/kept")
    for output, cause in [
        ("s3://data/kept/annotated.zarr", "also holds s3://data/kept/annotated.zarr/notes.txt"),
        ("s3://data/kept/photos.zarr", "not a Zarr array"),
        ("s3://data/kept/object.zarr", "is one object"),
        (source, "inputs are never written"),
        ("s3://data/kept/out.npy", "an output in a store is Zarr"),
        (f"{server.endpoint}/data/kept/out.zarr", "a web server is only read"),
    ]:
        assert_refused(cause, "rechunk", input=source, output=output)
    assert keys("s3://data/kept") == before


def test_ctrl_c_ends_a_run_that_waits_and_leaves_nothing():
    source, released = put_array("s3://data/slow.zarr"), threading.Event()
    with Proxy(server) as proxy:

        def hang(request):
            if request.path.endswith("slow.zarr/c/2/1"):
                process.send_signal(signal.SIGINT)
                released.wait()

        proxy.fault = hang
        problem = {"kind": "rechunk", "input": source, "output": "s3://data/stopped.zarr", **through(proxy)}
        Path("problem.json").write_text(json.dumps(problem))
        heed = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
        process = subprocess.Popen(
            [os.environ["OUTCORE"], "run", "problem.json"], stderr=subprocess.PIPE, preexec_fn=heed
        )
        try:
            # A request would time out after 60 seconds.
            assert b"interrupted; nothing was written" in process.communicate(timeout=40)[1]
        finally:
            process.kill()
            released.set()
    assert not keys("s3://data/stopped.zarr")


def test_with_no_keys_requests_go_unsigned():
    put_array("s3://public/open.zarr")
    put_array("s3://data/closed.zarr")
    no_keys = server.environment(keys=False) | {"AZURE_STORAGE_ACCOUNT_NAME": "dummy"}
    with Proxy(server) as proxy:
        # This server speaks enough of Google's protocol to be read. Of Azure's it has only the reading of one object.
        np.save("a.npy", VALUES)
        server.files.put("a.npy", "public/open.npy")
        for url in ("s3://public/open.zarr", "gs://public/open.zarr", "az://public/open.npy"):
            ending = outcore("run", "--force", input=url, output="out.npy", environment=no_keys, **through(proxy))
            assert ending.returncode == 0, ending.stderr
            assert_same(np.load("out.npy"), VALUES, url)
        storage = {"endpoint": proxy.endpoint, "credentials": "anonymous"}
        assert_ends(outcore("solve", input="s3://data/closed.zarr", storage=storage), 2, "403 Forbidden")
    assert not any("authorization" in request.headers for request in proxy.requests)


def test_a_signed_url_is_read_over_tls_and_its_secrets_are_never_shown():
    key = ["-newkey", "rsa:2048", "-nodes", "-keyout", "key.pem"]
    owner = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(["openssl", "req", "-x509", *key, *owner, "-out", "cert.pem"], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    environment = os.environ | {"SSL_CERT_FILE": "cert.pem"}
    month(1).to_netcdf("a.nc")
    server.files.put("a.nc", "public/signed.nc")
    with Proxy(server, tls=tls) as proxy:
        proxy.fault = lambda at: None if at.method == "GET" and at.path.endswith("?sig=Sesame") else Answer(403)
        url, shown = f"{proxy.endpoint}/public/signed.nc", []
        for source in (f"{url}?sig=Sesame", f"{url}/tp?sig=Sesame", {"files": [f"{url}/tp?sig=Sesame"], "stack": "z"}):
            flags = ["--force", "--json", "--report", "report.html"]
            ending = outcore("run", *flags, input=source, output=f"out{len(shown)}.zarr", environment=environment)
            assert ending.returncode == 0, ending.stderr
            shown += [ending.stdout, Path("report.html").read_text()]
        assert_same(zarr.open_array("out2.zarr")[...], month(1).tp.values)
        for flags, fields in [
            ([], {"input": f"{url}?sig=Sesame2"}),
            ([], {"input": f"{url}?sig=Sesame", "output": "a.npy"}),
            (["--set", f"input={url}/absent?sig=Sesame"], {}),
            ([], {"input": url.replace("://", "://me:Sesame@")}),
            ([], {"input": "s3://data/a.zarr", "storage": {"endpoint": f"{proxy.endpoint}?sig=Sesame"}}),
        ]:
            ending = outcore("solve", *flags, environment=environment, **fields)
            assert ending.returncode == 2, ending.stderr
            shown.append(ending.stderr)
    assert not [text for text in shown if "Sesame" in text or SECRET in text]


def test_jobs_in_a_bucket():
    for check in jobs_in_a_bucket.CHECKS:
        check(server)


if __name__ == "__main__":
    with Server("server") as server:
        environment = server.environment()
        os.environ.clear()
        os.environ.update(environment)
        main(globals())
