"""The `nearkin` command."""

import signal
import sys

from nearkin import _core


def main() -> int:
    # Python's own handler would wait until the command is over.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.command(["nearkin", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
