"""outcore's side of package.py. It is a module of its own, so that a process's peak holds no peer's imports."""

from typing import Any

from harness import CAP
from scipy import ndimage

import outcore

GAUSSIAN = {"gaussian": {"sigma": 2}}
# SciPy's Gaussian reaches four times its sigma.
DEPTH = 8


def smooth(block: Any) -> Any:
    return ndimage.gaussian_filter(block, 2, output="float32")


def stencil(output: str, source: str, machine: str) -> None:
    outcore.stencil(source, output, kernel=GAUSSIAN, memory=CAP, machine=machine)


def gaussian(output: str, source: str, machine: str, memory: int) -> None:
    outcore.map_overlap(smooth, source, output, depth=DEPTH, memory=memory, machine=machine)


def nothing(output: str, source: str, machine: str) -> None:
    outcore.map_overlap(lambda block: block, source, output, depth=DEPTH, memory=CAP, machine=machine)


def rechunk(output: str, source: str, machine: str) -> None:
    outcore.rechunk(source, output, memory=CAP, machine=machine)
