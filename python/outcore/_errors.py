"""The exceptions."""

# The engine's messages name the command's flags.
_KEYWORDS = {"pass --force": "pass force=True", "--scratch": "scratch"}


class Error(Exception):
    """The base of outcore's exceptions. Raised as itself, it is a bug in outcore."""

    __module__ = "outcore"


class InputError(Error, ValueError):
    """A keyword, a problem or an input is wrong. Nothing was written."""

    __module__ = "outcore"


class InfeasibleError(Error):
    """No scheme can run the job, or the given one breaks a rule. Nothing was written.

    For want of memory, `need` is the least cap that would do and `limit` the one that was given, in bytes.
    """

    __module__ = "outcore"

    def __init__(self, message: str, need: float | None = None, limit: float | None = None) -> None:
        super().__init__(message)
        self.need = need
        self.limit = limit


class StoppedError(Error, OSError):
    """The job could not be finished, as when a disk is full or an input changes. Nothing was written."""

    __module__ = "outcore"


def from_engine(kind: str, message: str, errno: int | None) -> Error:
    """Called by the extension module."""
    message = message.removeprefix("problem: ").replace("scheme: scheme", "scheme", 1)
    for flag, keyword in _KEYWORDS.items():
        message = message.replace(flag, keyword)
    if kind == "stopped":
        stopped = StoppedError(message)
        stopped.errno = errno
        return stopped
    return InputError(message) if kind == "input" else Error(message)
