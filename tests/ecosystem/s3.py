"""An S3 server for tests and benchmarks, and a proxy before it that adds faults. Both are on the loopback address only.

    with Server(folder) as server, Proxy(server) as proxy:
        subprocess.run([...], env=server.environment(proxy.endpoint))

The server is SeaweedFS's `weed`, from the PATH. Its bucket `data` needs the dummy keys, and anyone may read `public`.
"""

import contextlib
import http.client
import json
import os
import re
import socket
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

import s3fs

HOST = "127.0.0.1"
KEY, SECRET = "dummy-key", "dummy-secret"
STARTING_SECONDS = 120


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


class Server:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).absolute()

    def __enter__(self) -> Self:
        self.folder.mkdir(parents=True, exist_ok=True)
        user = {"name": "user", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
        identities = [
            user | {"actions": ["Admin", "Read", "Write", "List", "Tagging"]},
            {"name": "anonymous", "actions": ["Read:public", "List:public"]},
        ]
        (self.folder / "s3.json").write_text(json.dumps({"identities": identities}))
        names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = free_ports(len(names))
        self.port = ports[0]
        self.endpoint = f"http://{HOST}:{self.port}"
        flags = dict(zip(names, ports, strict=True)) | {
            "ip": HOST,
            "ip.bind": HOST,
            "s3.ip.bind": HOST,
            "master.telemetry": "false",
            "master.peers": "none",
            "s3.port.iceberg": 0,
            "s3.config": "s3.json",
            "s3.localSocket": "s3.socket",
            "filer.localSocket": "filer.socket",
            "dir": ".",
            "volume.max": 100,
            "volume.minFreeSpace": 0,
            "master.volumeSizeLimitMB": 1024,
        }
        command = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        try:
            self.files = s3fs.S3FileSystem(**self.options())
            self.make_buckets()
        except BaseException:
            self.__exit__()
            raise
        return self

    def make_buckets(self) -> None:
        deadline = time.monotonic() + STARTING_SECONDS
        while True:
            with contextlib.suppress(OSError), socket.create_connection((HOST, self.port)):
                break
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the S3 server did not start:\n{(self.folder / 'log').read_text()}")
            time.sleep(0.1)
        for bucket in ("data", "public"):
            self.files.mkdir(bucket)
            # A bucket's first object takes long, since its volumes are made then.
            self.files.pipe(f"{bucket}/first", bytes(1 << 16))
            self.files.rm(f"{bucket}/first")

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def options(self) -> dict[str, Any]:
        """The `storage_options` of xarray, Zarr and s3fs."""
        signing = {"key": KEY, "secret": SECRET, "client_kwargs": {"region_name": "us-east-1"}}
        return {"endpoint_url": self.endpoint, "use_listings_cache": False} | signing

    def environment(self, endpoint: str | None = None, keys: bool = True) -> dict[str, str]:
        """This process's, with this server and its keys in place of any cloud's."""
        is_cloud = re.compile(r"(AWS|GOOGLE|AZURE)_.*|.*_PROXY", re.IGNORECASE).fullmatch
        own = {name: value for name, value in os.environ.items() if not is_cloud(name)}
        own |= {"HOME": str(self.folder), "AWS_ENDPOINT_URL": endpoint or self.endpoint, "AWS_REGION": "us-east-1"}
        own |= {"AWS_EC2_METADATA_DISABLED": "true"}
        return own | ({"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET} if keys else {})


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]


@dataclass
class Answer:
    """A fault: this answer, in place of the server's."""

    status: int
    body: str = ""


# Other faults: half of the answer's body and then a closed connection; the request done, and no answer at all.
CUT, LOSE = "cut", "lose"
Fault = Callable[[Request], Answer | str | None]


class Proxy(ThreadingHTTPServer):
    """Waits `latency` seconds before each request, and asks `fault` what to do with it."""

    request_queue_size = 512

    def __init__(self, server: Server, latency: float = 0, tls: ssl.SSLContext | None = None) -> None:
        super().__init__((HOST, 0), Relay)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.endpoint = f"{'https' if tls else 'http'}://{HOST}:{self.server_address[1]}"
        self.upstream_port, self.latency = server.port, latency
        self.fault: Fault = lambda _: None
        self.requests: list[Request] = []
        self.lock = threading.Lock()
        self.waiting = {"GET": 0, "PUT": 0}
        # The most requests of each method that were in their latency at once.
        self.most_waiting = dict(self.waiting)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.socket.close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A client may hang up at any time.
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)

    def delay(self, method: str) -> None:
        with self.lock:
            self.waiting[method] = self.waiting.get(method, 0) + 1
            self.most_waiting[method] = max(self.most_waiting.get(method, 0), self.waiting[method])
        time.sleep(self.latency)
        with self.lock:
            self.waiting[method] -= 1


class Relay(BaseHTTPRequestHandler):
    server: Proxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.closing(http.client.HTTPConnection(HOST, self.server.upstream_port)) as self.upstream:
            super().handle()

    def relay(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, {name.lower(): value for name, value in self.headers.items()})
        self.server.requests.append(request)
        self.server.delay(self.command)
        fault = self.server.fault(request)
        if isinstance(fault, Answer):
            return self.answer(fault.status, [("Content-Length", str(len(fault.body)))], fault.body.encode())

        # The signature covers the header `Host`, so that stays the proxy's.
        headers = {name: value for name, value in request.headers.items() if name != "expect"}
        self.upstream.request(self.command, self.path, body or None, headers)
        answer = self.upstream.getresponse()
        content = answer.read()
        length = answer.getheader("Content-Length", str(len(content)))
        framing = ("content-length", "transfer-encoding", "connection")
        kept = [(name, value) for name, value in answer.getheaders() if name.lower() not in framing]
        self.close_connection = fault in (CUT, LOSE)
        if fault != LOSE:
            sent = content[: len(content) // 2] if fault == CUT else content
            self.answer(answer.status, [*kept, ("Content-Length", length)], sent)

    def answer(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None:
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay
