"""`scrapy dist fetch`."""

import json
import signal
import threading
from base64 import b64decode

import pytest

from tests.support.fetching import is_alive, outcomes, worker_of
from tests.support.fleet import Fleet, read_lines
from tests.support.site import Page, Site
from tests.support.waiting import wait_for

BINARY = bytes(range(256))


@pytest.fixture
def site():
    def route(hit):
        if hit.path == "/binary":
            return Page(BINARY, headers=[("X-Twice", "1"), ("X-Twice", "2")])
        if hit.path.startswith("/held"):
            return Page("held", until=site.release)
        return outcomes(hit)

    with Site(route) as site:
        site.release = threading.Event()
        yield site


@pytest.fixture
def shell(tmp_path, site):
    """No project and no Redis."""
    with Fleet(tmp_path, None, site, settings_module="") as shell:
        yield shell


def write_list(directory, lines):
    (directory / "urls.txt").write_text("\n".join(lines))


def start(fleet, *arguments):
    return fleet.python("-m", "scrapy", "dist", "fetch", *arguments)


def test_every_line_gets_its_result_and_no_password_is_shown(shell, site, tmp_path):
    post = {"url": f"{site.url}/ok/posted", "json": [1], "headers": {"Authorization": "s3cret"}}
    lines = [
        site.url.replace("//", "//ann:s3cret@") + "/ok/a",
        "",
        f"{site.url}/binary",
        "ann:s3cret@no-scheme",
        json.dumps(post),
        json.dumps(post)[:-1],
        f"{site.url}/moved/x",
        f"{site.url}/hang-up/x",
    ]
    text = "\ufeff" + "\r\n".join(lines)
    done = shell.command("dist", "fetch", "--no-redirect", "-", input=text)
    assert done.returncode == 0
    assert done.stderr == "Fetched 7: 3 with an error, 3 with status 2xx, 1 with status 3xx.\n"
    assert "s3cret" not in done.stdout
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(each["line"], each["status"], each["body"]) for each in results] == [
        (1, 200, "a"),
        (3, 200, None),
        (4, None, None),
        (5, 200, "posted"),
        (6, None, None),
        (7, 302, ""),
        (8, None, None),
    ]
    assert b64decode(results[1]["body_base64"]) == BINARY
    assert results[1]["headers"]["X-Twice"] == ["1", "2"]
    assert "not valid JSON" in results[4]["error"]
    assert [hit.body for hit in site.log if hit.method == "POST"] == [b"[1]"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_it_resumes_without_fetching_again_what_it_has(shell, site, tmp_path, interruption):
    paths = [f"/ok/{number}" for number in range(60)]
    paths[20] = "/held"
    write_list(tmp_path, [site.url + path for path in paths])
    out, arguments = tmp_path / "out.jl", ("urls.txt", "-o", "out.jl", "-c", "2")
    first = start(shell, *arguments)
    wait_for(lambda: len(site.log) == 60 and out.read_text().count("\n") == 20)
    assert "Another fetch is writing" in shell.command("dist", "fetch", *arguments).stderr
    worker = worker_of(first.popen.pid)
    first.signal(interruption)
    assert first.wait() in (130, -signal.SIGKILL)
    wait_for(lambda: not is_alive(worker))

    with out.open("a") as file:
        file.write('{"line": 21, "u')
    site.take_log()
    site.release.set()
    assert start(shell, *arguments).wait() == 0
    assert [each["body"] for each in read_lines(out)] == [x.rpartition("/")[2] for x in paths]
    assert list(site.counts()) == ["/held"]
    assert [path.name for path in tmp_path.glob("out*")] == ["out.jl"]


def test_results_kept_for_a_deleted_file_are_not_used(shell, site, tmp_path):
    write_list(tmp_path, [f"{site.url}/held", f"{site.url}/ok/early"])
    first = start(shell, "urls.txt", "-o", "out.jl")
    wait_for(lambda: any(b"/ok/early" in path.read_bytes() for path in tmp_path.glob("*.part*")))
    first.signal(signal.SIGTERM)
    assert first.wait() == 130
    (tmp_path / "out.jl").unlink()
    site.release.set()
    assert start(shell, "urls.txt", "-o", "out.jl").wait() == 0
    assert site.counts()["/ok/early"] == 2


def test_files_that_are_not_its_own_are_left_alone(shell, site, tmp_path):
    write_list(tmp_path, [f"{site.url}/ok/a"])
    out = tmp_path / "out.jl"
    out.write_text("precious")
    for arguments, why in {
        ("urls.txt", "-o", "out.jl"): "Line 1 of out.jl is not a result of this list",
        ("missing.txt", "-O", "out.jl"): "Cannot read missing.txt",
        ("urls.txt", "-O", "urls.txt"): "is the list itself",
    }.items():
        refused = shell.command("dist", "fetch", *arguments)
        assert (refused.returncode, why in refused.stderr) == (1, True), refused.stderr
    assert (out.read_text(), site.log) == ("precious", [])

    for flag in ("-O", "-o"):
        assert shell.command("dist", "fetch", "urls.txt", flag, "out.jl").returncode == 0
    assert ([each["body"] for each in read_lines(out)], len(site.log)) == (["a"], 1)


def test_another_host_joins_on_the_owners_terms_and_ends_with_it(fleet, site, tmp_path):
    """Both run inside a project."""
    write_list(tmp_path, [f"{site.url}/moved/{number}" for number in range(100)])
    site.open.clear()
    redis = ("-s", f"REDIS_URL={fleet.redis.url}")
    terms = ("-c", "2", "--no-redirect", "-s", "CONCURRENT_REQUESTS_PER_DOMAIN=4")
    owner = start(
        fleet, "urls.txt", "-o", "out.jl", *terms, *redis, "-s", "CLOSESPIDER_PAGECOUNT=1"
    )
    owner.wait_for_log("--join")
    helper = start(fleet, "--join", owner.log.split()[-1], "-s", "USER_AGENT=helper", *redis)
    wait_for(lambda: any(hit.worker == "helper" for hit in site.log))
    site.open.set()
    assert (owner.wait(), helper.wait()) == (0, 0)
    results = read_lines(tmp_path / "out.jl")
    assert [each["headers"]["Location"] for each in results] == [[f"/ok/{n}"] for n in range(100)]
    assert len(site.log) == 100
    assert fleet.redis.client.keys() == []

    late = fleet.command("dist", "fetch", "--join", "gone", DIST_WORKER_TIMEOUT=1)
    assert (late.returncode, "No fetch named 'gone'" in late.stderr) == (1, True)


def test_a_named_fetch_can_be_joined_on_the_embedded_server_but_not_taken_over(shell, site):
    write_list(shell.directory, [f"{site.url}/held"])
    named = ("-s", "DIST_JOB=mine", "-s", "DIST_WORKER_TIMEOUT=2")
    owner = start(shell, "urls.txt", "-o", "out.jl", *named)
    wait_for(lambda: site.log)
    helper = start(shell, "--join", "mine", "-L", "INFO")
    second = shell.command("dist", "fetch", "urls.txt", *named)
    assert (second.returncode, "'mine' is running" in second.stderr) == (1, True)
    helper.wait_for_log("joins the run")
    site.release.set()
    assert (owner.wait(), helper.wait(), len(site.log)) == (0, 0, 1)
