"""The dashboard in a browser."""

import re
import threading

import pytest

from scrapy_dist.store.status import read_status
from tests.support.actor import Actor, open_store, push
from tests.support.browser import chromium, find_chromium
from tests.support.dashboard import TOKEN, serving, start_dashboard
from tests.support.site import Page, links
from tests.support.waiting import wait_for

pytestmark = pytest.mark.skipif(
    not find_chromium(), reason="needs Chromium on PATH, or its path in CHROMIUM"
)
expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=40_000)

MARKUP = "<img src=x onerror=\"document.title='run'\"><b>bold</b>"
POSITIVE = re.compile(r"[1-9]")


@pytest.fixture
def page(fleet):
    """Playwright keeps an event loop running in this thread, so it is made last and ends first."""
    with chromium() as browser:
        page = browser.new_page()
        errors = []
        page.on("pageerror", errors.append)
        yield page
        assert errors == []


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def test_a_live_crawl_is_shown_and_steered(page, fleet, site):
    mended, enough = threading.Event(), threading.Event()

    def route(hit):
        if hit.path.startswith("/broken"):
            return links() if mended.is_set() else Page(status=500)
        number = int(hit.path[1:])
        more = [] if enough.is_set() else [f"/{2 * number + 1}", f"/{2 * number + 2}"]
        if number == 0:
            return links("/broken-1?token=hunter2", "/broken-2", "/1")
        return links(*more[: 2 if number < 16 else 1], delay=0.1)

    site.route = route
    _, web = start_dashboard(fleet, "tree")
    requested, complaints = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(web.url)
    expect(page.get_by_text("No crawl yet")).to_be_visible()

    worker = fleet.start("tree", RETRY_TIMES=0, CONCURRENT_REQUESTS_PER_DOMAIN=4, DEPTH_PRIORITY=1)
    state, header = page.locator("#state"), page.locator("header")
    expect(state).to_have_text("running")
    expect(page.locator("#workers tbody")).to_contain_text(f"-{worker.popen.pid}-")
    for name in ("pages", "items", "backlog"):
        expect(page.locator(f"#chart-{name} b")).to_have_text(POSITIVE)
        expect(page.locator(f"#chart-{name} polyline")).to_have_attribute("points", re.compile(" "))
    page.locator("#range").select_option("whole")
    page.locator("#chart-pages svg").hover()
    expect(page.locator("#chart-pages .now")).to_contain_text(" at ")

    for scope in (header, page.locator("#hosts")):
        button(scope, "Pause").click()
        expect(button(scope, "Resume")).to_be_visible()
        wait_for(lambda: fleet.status("tree").in_flight == 0)
        fetched = len(site.log)
        expect(page.locator("[data-field=pages]")).to_have_text(f"{fetched:,}")
        assert len(site.log) == fetched
        button(scope, "Resume").click()
        fleet.wait_for_hits(fetched + 1)

    failures = page.locator("#failures tbody tr")
    expect(failures).to_have_count(2)
    assert "hunter2" not in page.content()
    mended.set()
    button(failures.filter(has_text="/broken-2"), "Retry").click()
    expect(page.locator("#toast")).to_have_text("Queued again: 1.")
    expect(failures).to_have_text([re.compile(r"/broken-1\?token=\*\*\*.*HTTP 500", re.DOTALL)])
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Retry all").click()
    expect(page.get_by_text("No request has failed.")).to_be_visible()

    enough.set()
    expect(state).to_have_text("finished")
    expect(header).to_contain_text("The result is complete.")
    expect(button(header, "Pause")).to_be_hidden()
    assert site.counts()["/broken-2"] == site.counts()["/broken-1?token=hunter2"] == 2
    assert all(url.startswith(web.url) for url in requested)
    assert complaints == []


def test_token_choice_odd_text_phone_dark_and_outage(page, fleet, redis):
    store, other = open_store(redis), fleet.store(MARKUP)
    worker = Actor(store, name=MARKUP)
    Actor(other).die()
    long_url = f"http://a/{'long' * 100}{MARKUP}"
    worker.exchange(push(b"1", host=MARKUP.encode()), ("fail", 0, "download", MARKUP, long_url))
    with serving(store, other, token=TOKEN) as web:
        page.set_viewport_size({"width": 340, "height": 700})
        page.goto(web.url)
        for token, text in (("wrong", "That is not the token."), (TOKEN, "Pages per second")):
            page.get_by_label("token").fill(token)
            button(page, "Open").click()
            expect(page.get_by_text(text)).to_be_visible()
        assert TOKEN not in page.url + page.content()

        for section in ("workers", "hosts", "failures"):
            expect(page.locator(f"#{section} tbody")).to_contain_text(MARKUP)
        assert page.locator("main img, tbody b").count() == 0
        expect(button(page.locator("#failures tbody"), "Retry")).to_be_disabled()
        overflowing = """[...document.querySelectorAll("html, .scroll")]
            .filter((node) => node.scrollWidth > node.clientWidth).length"""
        assert page.evaluate(overflowing) == 0

        for scheme, is_light in (("light", True), ("dark", False)):
            page.emulate_media(color_scheme=scheme)
            colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
            assert (int(re.search(r"\d+", colour)[0]) > 128) == is_light

        page.get_by_label("Crawl").select_option(label=MARKUP)
        expect(page.locator("#state")).to_have_text("interrupted")
        page.reload()
        expect(page).to_have_title(f"{MARKUP} · scrapy-dist")

        redis.kill()
        expect(page.get_by_role("alert")).to_contain_text("Cannot use Redis")
        expect(page.locator("main")).to_have_class("stale")
        redis.start()
        expect(page.get_by_text("No crawl yet")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_another_sites_page_cannot_use_the_dashboard(page, redis, site):
    store = open_store(redis)
    Actor(store)
    with serving(store) as web:
        site.route = lambda hit: Page(f'<iframe src="{web.url}"></iframe>')
        page.goto(site.url)
        assert page.frames[1].locator("header").count() == 0
        outcomes = page.evaluate(
            """(url) => Promise.allSettled([
                fetch(url + "api/view"),
                fetch(url + "api/pause?crawl=books", {method: "POST", mode: "no-cors", body: "{}"}),
                fetch(url + "api/pause?crawl=books", {
                    method: "POST", body: "{}", headers: {"Content-Type": "application/json"},
                }),
            ]).then((all) => all.map((each) => each.status))""",
            web.url,
        )
        assert outcomes == ["rejected"] * 3
        assert page.goto(web.url.replace("127.0.0.1", "rebound.test")).status == 403
    assert read_status(store).state == "running"
