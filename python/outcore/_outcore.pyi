from collections.abc import Callable, Sequence
from typing import Any

__all__ = ["__version__", "call", "command_line", "host"]
__version__: str

def call(
    request: str,
    arrays: Sequence[tuple[str, str, Sequence[str], Callable[[str, list[tuple[int, int]]], Any]]],
    prepare: Callable[[str, list[bytes], Callable[[], int]], tuple[str, Any]] | None,
    show: Callable[[str, float | None], None],
) -> tuple[str, str, str, str | None]: ...
def command_line(arguments: Sequence[str]) -> int: ...
def host() -> tuple[int, int]: ...
