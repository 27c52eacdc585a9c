"""The limit of a job: the larger of a direct-I/O copy of the bytes that must move, and its codecs on all cores."""

import json
import math
import mmap
import os
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import imagecodecs
import numpy as np
import tifffile
from data import random_npy
from harness import CORES, MIB, Bench, Timing, files, log, ratio, remove, stored_bytes, sync

COLUMNS = ["Case", "Limit", "outcore", "× the limit", "Predicted", "Peer", "Times as fast"]
BLOCK = 4 * MIB
REQUESTS = 4
# A codec is timed on chunks that decode to about this much, and its time is scaled to all of them.
SAMPLE_BYTES = 256 * MIB


def direct_copy(source_path: Path, read_bytes: int, target_path: Path, written_bytes: int) -> float:
    """Reads and writes at once, in huge pages, and syncs. `dd` takes turns and uses small pages, which is slower."""
    start = time.perf_counter()
    source = os.open(source_path, os.O_RDONLY | os.O_DIRECT)
    target = os.open(target_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_DIRECT, 0o644)
    reads, writes = math.ceil(read_bytes / BLOCK), written_bytes // BLOCK
    os.posix_fallocate(target, 0, max(writes * BLOCK, 1))
    turns = max(reads, writes)

    def copy_share(first: int) -> None:
        buffer = mmap.mmap(-1, BLOCK, flags=mmap.MAP_PRIVATE)
        buffer.madvise(mmap.MADV_HUGEPAGE)
        for turn in range(first, turns, REQUESTS):
            for block in range(turn * reads // turns, (turn + 1) * reads // turns):
                os.preadv(source, [buffer], block * BLOCK)
            for block in range(turn * writes // turns, (turn + 1) * writes // turns):
                os.pwrite(target, buffer, block * BLOCK)

    with ThreadPoolExecutor(REQUESTS) as pool:
        list(pool.map(copy_share, range(REQUESTS)))
    os.fsync(target)
    seconds = time.perf_counter() - start
    os.close(source)
    os.close(target)
    return seconds


def disk_seconds(folder: Path, inputs: Sequence[Path], written_bytes: int) -> float:
    """Several input files are stood in for by one of the same size."""
    source, target, read_bytes = inputs[0], folder / "copy", stored_bytes(*inputs)
    if len(inputs) > 1 or source.is_dir():
        source = folder / "stand-in.npy"
        if not source.exists():
            random_npy(source, [read_bytes // 8], "f8")
    sync(folder)
    seconds = direct_copy(source, read_bytes, target, written_bytes)
    remove(target)
    return seconds


@dataclass(frozen=True)
class Chunks:
    """The compressed chunks of one array, each as its file, its offset and its size."""

    places: Sequence[tuple[Path, int, int]]
    decoded_bytes: int
    decode: Callable[..., Any]
    encode: Callable[..., Any] | None = None

    def seconds(self, encoding: bool) -> float:
        """With every core busy, into buffers that are reused. Only the calls of the codec count."""
        count = min(len(self.places), max(SAMPLE_BYTES // self.decoded_bytes, CORES))
        sample = random.sample(self.places, count)

        def time_share(first: int) -> float:
            decoded, encoded, seconds = bytearray(self.decoded_bytes), bytearray(2 * self.decoded_bytes + 1024), 0.0
            for path, offset, size in sample[first::CORES]:
                stored = np.fromfile(path, "u1", size, offset=offset)
                start = time.thread_time()
                self.decode(stored, out=decoded)
                if encoding and self.encode:
                    start = time.thread_time()
                    self.encode(decoded, out=encoded)
                seconds += time.thread_time() - start
            return seconds

        with ThreadPoolExecutor(CORES) as pool:
            return sum(pool.map(time_share, range(CORES))) / CORES * len(self.places) / max(count, 1)


def zarr_chunks(folder: Path, metadata: Any) -> Iterator[Chunks]:
    """Of a Zarr 3 array with zstd or Blosc. A shard must have its index first, as outcore writes it."""
    shape, codec = metadata["chunk_grid"]["configuration"]["chunk_shape"], metadata["codecs"][-1]
    places = [(file, 0, file.stat().st_size) for file in files(folder / "c")]
    if codec["name"] == "sharding_indexed":
        inner = codec["configuration"]["chunk_shape"]
        count = math.prod(shape) // math.prod(inner)
        indices = [(file, np.fromfile(file, "<i8", 2 * count).reshape(count, 2).tolist()) for file, _, _ in places]
        places = [(file, offset, size) for file, index in indices for offset, size in index if size > 0]
        shape, codec = inner, codec["configuration"]["codecs"][-1]
    size, options = math.prod(shape) * np.dtype(metadata["data_type"]).itemsize, codec.get("configuration")
    if codec["name"] == "zstd":
        yield Chunks(
            places, size, imagecodecs.zstd_decode, partial(imagecodecs.zstd_encode, level=options["level"] or 3)
        )
    elif codec["name"] == "blosc":
        settings = {"compressor": options["cname"], "shuffle": options["shuffle"], "typesize": options["typesize"]}
        encode = partial(imagecodecs.blosc_encode, level=options["clevel"], numthreads=1, **settings)
        yield Chunks(places, size, partial(imagecodecs.blosc_decode, numthreads=1), encode)


def lzw_strips(paths: Sequence[Path]) -> Chunks:
    places: list[tuple[Path, int, int]] = []
    for path in paths:
        with tifffile.TiffFile(path) as file:
            page = file.pages.first
            places += [(path, *extent) for extent in zip(page.dataoffsets, page.databytecounts, strict=True)]
    return Chunks(places, page.nbytes // page.shape[0] * page.rowsperstrip, imagecodecs.lzw_decode)


def deflated_chunks(paths: Sequence[Path]) -> Chunks:
    """Of the largest variable of NetCDF-4 files."""
    places = []
    for path in paths:
        with h5py.File(path) as file:
            variable = max(file.values(), key=lambda variable: variable.nbytes)
            chunks = map(variable.id.get_chunk_info, range(variable.id.get_num_chunks()))
            places += [(path, chunk.byte_offset, chunk.size) for chunk in chunks]
            size = math.prod(variable.chunks) * variable.dtype.itemsize
    return Chunks(places, size, imagecodecs.deflate_decode)


def chunks_in(path: Path) -> Iterator[Chunks]:
    for file in path.rglob("zarr.json"):
        if (metadata := json.loads(file.read_text()))["node_type"] == "array":
            yield from zarr_chunks(file.parent, metadata)
    for pattern, find in [("*.tif", lzw_strips), ("*.nc", deflated_chunks)]:
        if paths := list(path.glob(pattern)):
            yield find(paths)


def limit(bench: Bench, inputs: Sequence[Path], output: Path) -> Timing:
    """For the job that has just made `output`."""
    disk = disk_seconds(bench.folder, inputs, stored_bytes(output))
    decoding = sum(chunks.seconds(encoding=False) for path in inputs for chunks in chunks_in(path))
    codecs = decoding + sum(chunks.seconds(encoding=True) for chunks in chunks_in(output))
    return Timing(max(disk, codecs), remark="codecs" if codecs > disk else "disk")


@dataclass(frozen=True)
class Measured:
    ours: Timing
    limit: Timing

    def cells(self, at_most: float | None = None) -> list[str]:
        """Those of COLUMNS from the limit to the prediction."""
        return [
            str(self.limit),
            str(self.ours),
            ratio(self.ours.seconds / self.limit.seconds, at_most),
            self.ours.predicted,
        ]

    def beside(self, name: str, peer: Timing | None, at_least: float | None = None) -> list[str]:
        """The last two of COLUMNS."""
        return [f"{name}: {peer}", ratio(peer.seconds / self.ours.seconds, at_least=at_least)] if peer else ["", ""]


def against_limit(
    bench: Bench, problem: Mapping[str, object], inputs: Sequence[Path], output: Path, more_rounds: int = 0
) -> Measured:
    """The disk's speed wanders, so a short job that is bound by it needs `more_rounds`."""
    times = replace(bench, rounds=bench.rounds + more_rounds).in_turns(
        ours=partial(bench.outcore, problem, inputs, output), limit=partial(limit, bench, inputs, output)
    )
    log(json.dumps(times["ours"].result["scheme"]))
    return Measured(**times)
