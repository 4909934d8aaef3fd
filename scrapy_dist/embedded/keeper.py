"""Runs the server given in the arguments for as long as anyone holds `users.lock`.

A script of its own, without imports from this package, so that it starts at once.
"""

import fcntl
import subprocess
import sys
import time
from typing import IO

_MIN_LIFE = 2  # A server that dies sooner will not do better next time.


def _has_users(lock: IO[str]) -> bool:
    try:
        # Kept once taken: a new user then waits until the server has stopped.
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def main() -> None:
    with open("users.lock") as users:
        server, started = subprocess.Popen(sys.argv[1:]), time.monotonic()
        while _has_users(users):
            if server.poll() is not None:
                if time.monotonic() - started < _MIN_LIFE:
                    return
                server, started = subprocess.Popen(sys.argv[1:]), time.monotonic()
            time.sleep(0.1)
        server.terminate()
        server.wait()
        # Before `users` is released, so that the next user sees that it must start a keeper.
        fcntl.flock(sys.stdin, fcntl.LOCK_UN)


if __name__ == "__main__":
    main()
