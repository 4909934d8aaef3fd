"""Starting `scrapy dist run`, and finding its processes."""

from pathlib import Path

from tests.support.fleet import _options
from tests.support.waiting import wait_for


def start_pool(fleet, spider, *extra, args=None, popen=None, **settings):
    """In a session of its own, so that a test can signal all of it, as a terminal would."""
    options = [*_options("-s", fleet.settings | settings), *_options("-a", args or {})]
    command = ["-m", "scrapy", "dist", "run", spider, *extra, *options]
    return fleet.python(*command, start_new_session=True, **(popen or {}))


def noted(fleet, event):
    """The ids of the processes that have noted the event, in order."""
    path = fleet.directory / "events.txt"
    lines = path.read_text().splitlines() if path.exists() else []
    return [int(pid) for name, pid in map(str.split, lines) if name == event]


def wait_for_workers(fleet, spider, count):
    # The parent is a member too.
    wait_for(lambda: fleet.status(spider).workers == count + 1, what=f"{count} workers")


def session(leader):
    """The ids of the live processes in a session."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, _, session_id = stat.read_text().rpartition(")")[2].split()[:4]
        except (OSError, ValueError):
            continue
        if int(session_id) == leader and state != "Z":
            found.append(int(stat.parent.name))
    return found


def expect_exit(pool, status):
    """Also that nothing is left of it. Returns its last line."""
    assert pool.wait(90) == status, pool.log
    wait_for(lambda: not session(pool.popen.pid), what="the pool's processes to go")
    return pool.log.rstrip().rpartition("\n")[2]
