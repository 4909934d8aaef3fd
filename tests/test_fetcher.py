"""What a Fetcher returns, and what the site sees of it."""

import asyncio
import os
import random
import subprocess
import sys
from base64 import b64encode
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scrapy import FormRequest, Request

from scrapy_dist import Fetcher
from scrapy_dist.errors import DistError
from scrapy_dist.fetcher.registration import register
from tests.support.fetching import children, mixed_urls, outcomes
from tests.support.judge import most_open
from tests.support.site import Page, Site
from tests.support.tls_site import self_signed, tls_site

LARGE = random.Random(1).randbytes(9 * 2**20)


def route(hit):
    match hit.path:
        case "/login":
            headers = [("Set-Cookie", f"user={hit.query['user']}"), ("Location", "/ok/home")]
            return Page(status=302, headers=headers)
        case "/loop":
            return Page(status=302, headers=[("Location", "/loop")])
        case "/large":
            return Page(LARGE, type="application/octet-stream")
        case "/latin":
            return Page("é".encode("latin-1"), type="text/plain; charset=latin-1")
        case "/refresh":
            return Page('<html><meta http-equiv="refresh" content="0; url=/ok/on"></html>')
    return outcomes(hit)


@pytest.fixture
def site():
    with Site(route, hosts=4) as site:
        yield site


def fetch(targets, **options):
    fetcher = Fetcher(**options)
    for target in targets:
        fetcher.register(target)
    return fetcher.process()


def test_mixed_urls_come_back_in_order_and_nothing_is_left(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before, expected = children(os.getpid()), mixed_urls(site, 1200)
    results = fetch([url for url, _, _ in expected], concurrency=32)
    assert [(each.url, each.status, each.body) for each in results] == expected
    assert all((each.error is None) == (each.status is not None) for each in results)
    assert site.counts()["/ok/again"] == sum(url.endswith("/again") for url, _, _ in expected)
    assert children(os.getpid()) == before
    assert not list(tmp_path.iterdir())


def test_it_works_twice_inside_an_event_loop_and_keeps_to_its_concurrency(site):
    fetcher = Fetcher(concurrency=10, follow_redirects=False)

    async def notebook_cell(*urls):
        for url in urls:
            fetcher.register(url)
        return fetcher.process()

    urls = [f"{site.host_url(1 + number % 4)}/slow/{number}" for number in range(40)]
    assert [each.url for each in asyncio.run(notebook_cell(*urls))] == urls
    assert 1 < most_open(site.take_log()) <= 10

    [moved] = asyncio.run(notebook_cell(f"{site.url}/moved/x"))
    assert (moved.status, moved.headers["Location"], moved.ok) == (302, b"/ok/x", False)
    assert list(site.counts()) == ["/moved/x"]
    assert fetcher.process() == []


def test_credentials_and_cookies_stay_with_their_registration_and_host(site, capfd):
    elsewhere, with_login = site.host_url(2), site.url.replace("//", "//bo:s3cret%2F@")
    mine = [{"name": "mine", "value": "1", "path": "/"}]
    fetcher = Fetcher(concurrency=1, settings={"LOG_LEVEL": "DEBUG"})
    fetcher.register(f"{site.url}/moved/same", user="ann", password="s3cret é")
    fetcher.register(f"{site.url}/moved/away?to={elsewhere}/ok/away", "ann", "s3cret é")
    fetcher.register(f"{with_login}/moved/in-url")
    fetcher.register(f"{with_login}/moved/url-away?to={elsewhere}/ok/url-away")
    fetcher.register(f"{site.url}/login?user=ann")
    fetcher.register(Request(f"{site.url}/moved/jar", cookies=mine))
    fetcher.register(Request(f"{site.url}/moved/header", headers={"Cookie": "raw=1"}))
    fetcher.register(Request(f"{site.url}/moved/c?to={elsewhere}/ok/c", cookies=mine))
    fetcher.register(f"{site.url}/ok/plain")
    results = fetcher.process()

    ann, bo = (f"Basic {b64encode(x.encode()).decode()}" for x in ("ann:s3cret é", "bo:s3cret/"))
    sent = {hit.path: hit.header("authorization") + hit.header("cookie") for hit in site.log}
    assert {path: value for path, value in sent.items() if path.startswith("/ok/")} == {
        "/ok/same": ann,
        "/ok/away": "",
        "/ok/in-url": bo,
        "/ok/url-away": "",
        "/ok/home": "user=ann",
        "/ok/jar": "mine=1",
        "/ok/header": "raw=1",
        "/ok/c": "",
        "/ok/plain": "",
    }
    log = capfd.readouterr().err
    assert "Crawled (200)" in log
    for secret in ("s3cret", ann, bo):
        assert secret not in log + repr(results) + repr([each.request for each in results])


def test_an_error_does_not_quote_the_login_of_a_redirect(site):
    site.route = lambda hit: Page(delay=60) if hit.path == "/never" else outcomes(hit)
    target = site.url.replace("//", "//bo:s3cret@") + "/never"
    settings = {"DOWNLOAD_TIMEOUT": 1, "RETRY_ENABLED": False}
    [result] = fetch([f"{site.url}/moved/x?to={quote(target, safe='')}"], settings=settings)
    assert "127.0.0.1" in result.error
    assert "s3cret" not in result.error


def test_requests_and_responses_arrive_whole(site):
    form = FormRequest(
        f"{site.url}/ok/form", formdata={"a": "é"}, headers={"X-Mine": "1"}, meta={"row": object()}
    )
    long_url = f"{site.url}/ok/{'x' * 3000}"
    paths = ("/large", "/latin", "/refresh", "/moved/there", "/loop", "/broken/x")
    once = Request(
        f"{site.url}/broken/once", meta={"dont_retry": True, "handle_httpstatus_list": []}
    )
    posted, long, large, latin, refresh, moved, loop, broken, unretried = fetch(
        [form, long_url, *(site.url + path for path in paths), once]
    )
    [hit] = [hit for hit in site.log if hit.method == "POST"]
    assert (hit.body, hit.header("x-mine")) == (b"a=%C3%A9", "1")
    assert posted.request is form
    assert long.ok
    assert large.body == LARGE
    assert latin.text == "é"
    assert refresh.final_url == refresh.url
    assert (moved.request.url, moved.final_url) == (moved.url, f"{site.url}/ok/there")
    assert "max redirections" in loop.error
    assert (broken.status, broken.error, unretried.status) == (500, None, 500)
    assert (site.counts()["/broken/x"], site.counts()["/broken/once"]) == (3, 1)


def test_certificates_are_verified_unless_turned_off(tmp_path, monkeypatch):
    trusted = self_signed(tmp_path / "trusted.pem", "127.0.0.1")
    monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
    with (
        tls_site(trusted) as good,
        tls_site(trusted, "127.0.0.2") as other_host,
        tls_site(self_signed(tmp_path / "unknown.pem", "127.0.0.1")) as unknown,
    ):
        results = fetch([good, other_host, unknown])
        [unchecked] = fetch([unknown], settings={"DOWNLOAD_VERIFY_CERTIFICATES": False})
    assert [each.body for each in results] == [b"secure", b"", b""]
    for each in results[1:]:
        assert "verif" in each.error.lower()
    assert unchecked.body == b"secure"


def test_a_request_that_cannot_be_sent_is_a_result_that_says_why(site):
    targets = {
        site.url.removeprefix("http://"): "must start with http",
        f"file://{__file__}": "must start with http",
        "http://": "no valid host",
        site.url.replace("//", "//ann:s3c/ret@"): "no valid host",
        "http://127.0.0.1:99999/": "no valid host",
        Request(site.url, method="PUT", body=bytes(2**20)): "the limit is 1048576",
    }
    results = fetch(targets)
    for result, why in zip(results, targets.values(), strict=True):
        assert why in result.error
    assert "s3c" not in repr(results)
    assert not site.log


@given(st.sampled_from(["", "http://", "https://a", "http://u:p@", "http://[::"]), st.text())
def test_any_text_is_either_sent_or_refused(start, rest):
    registration = register(0, start + rest)
    assert bool(registration.seed) != bool(registration.error)
    assert not registration.url.startswith("http://u:p@")


def test_mistakes_are_named_and_registrations_kept(site):
    with pytest.raises(DistError, match="concurrency must be"):
        Fetcher(concurrency=0)
    with pytest.raises(DistError, match="setting MINE cannot go"):
        Fetcher(settings={"MINE": object()})
    with pytest.raises(ValueError, match="needs a user"):
        Fetcher().register(site.url, password="x")
    with pytest.raises(TypeError, match="not a single one"):
        Fetcher().stream(site.url)
    with pytest.raises(DistError, match=r"cannot start.*nowhere"):
        fetch([site.url], settings={"DOWNLOADER_MIDDLEWARES": {"nowhere.Middleware": 1}})

    fetcher = Fetcher(settings={"REDIS_URL": f"redis://:s3cret@127.0.0.4:{site.port}/x"})
    fetcher.register(site.url)
    for _ in range(2):
        with pytest.raises(DistError, match="REDIS_URL must look like"):
            fetcher.process()


def test_importing_the_package_does_not_load_the_fetcher():
    code = "import sys, scrapy_dist; sys.exit('scrapy_dist.fetcher' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
