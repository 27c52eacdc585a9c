"""The `outcore` command."""

import signal
import sys

from ._outcore import command_line


def main() -> int:
    # The command handles Ctrl-C itself, and Python's handler would add a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return command_line(["outcore", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
