"""One line of progress on standard error, which terminals and notebooks both redraw in place."""

import sys
import time
from collections.abc import Callable
from typing import Self, TypeAlias

Progress: TypeAlias = bool | Callable[[float], object] | None

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.2
_BAR_WIDTH = 30


def in_notebook() -> bool:
    return "ipykernel" in sys.modules


class Display:
    def __init__(self, progress: Progress) -> None:
        if progress is None:
            progress = in_notebook() or (sys.stderr is not None and sys.stderr.isatty())
        self._progress = progress
        self._started = time.monotonic()
        self._next_redraw = self._started + _QUIET_SECONDS
        self._width = 0

    def show(self, activity: str, done: float | None) -> None:
        now = time.monotonic()
        if callable(self._progress):
            if done is not None:
                self._progress(done)
        elif self._progress and now >= self._next_redraw:
            self._next_redraw = now + _REDRAW_SECONDS
            bar = "" if done is None else f"{'#' * int(done * _BAR_WIDTH):.<{_BAR_WIDTH}} {done:.0%}, "
            self._draw(f"{activity}: {bar}{now - self._started:.0f} s so far")

    def report_the_end(self) -> None:
        if callable(self._progress):
            self._progress(1.0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            self._draw("", end="\r")

    def _draw(self, line: str, end: str = "") -> None:
        self._width = max(self._width, len(line))
        print(f"\r{line:{self._width}}", end=end, file=sys.stderr, flush=True)
