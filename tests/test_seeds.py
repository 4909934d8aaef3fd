"""What people push, and `scrapy dist seed`."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrapy_dist.errors import DistError
from scrapy_dist.url_files import read_seeds, seed_line
from scrapy_dist.worker.seed_format import BadSeed, parse_seed, seed_request
from tests.project.spiders.seeding import Sown
from tests.support.judge import bag
from tests.support.site import Page, links

A, B = "https://example.com/a", "https://example.com/b,c;d"


def test_seeds_as_people_push_them_run_and_bad_ones_are_kept(fleet, site):
    def seed(path, **fields):
        return json.dumps({"url": site.url + path, **fields})

    site.route = lambda hit: Page(status=404) if hit.path == "/missing" else links()
    bad = ["example.com", "{", "broken", b"\xff", seed("/no", callback="_private"), "x" * 2**21]
    bad += [seed("/no", meta={"body_file": "written"}, cookies={"token": "hunter2"})]
    good = [
        f"\ufeff  {site.url}/spaces \r",
        f"{site.url.upper()}/café",
        *[f"{site.url}/twice"] * 2,
        *[seed("/once", dont_filter=False)] * 2,
        f"{site.url}/dropped",
        "pair",
        seed("/put", method="put", body="text", headers={"X-A": "b"}, cookies={"c": "d"}),
        seed("/json", json={"a": [1]}),
        seed("/form", formdata={"a": 1}),
        seed("/query", a="b", priority="2"),
        seed("/other", callback="other", cb_kwargs={"word": "w"}, meta={"tag": [1]}),
        seed("/missing", errback="failed"),
    ]
    fleet.redis.client.rpush("sown:later", *good[:5], *bad, *good[5:])
    (worker,) = fleet.crawl(1, "sown")
    gets = ["/spaces", "/caf%C3%A9", "/twice", "/twice", "/once", "/pair/0", "/pair/1"]
    assert sorted((hit.method, hit.target, hit.body) for hit in site.log) == sorted(
        [
            *(("GET", target, b"") for target in [*gets, "/query?a=b", "/other", "/missing"]),
            ("PUT", "/put", b"text"),
            ("POST", "/json", b'{"a": [1]}'),
            ("POST", "/form", b"a=1"),
        ]
    )
    put = next(hit for hit in site.log if hit.method == "PUT")
    assert (put.header("x-a"), put.header("cookie")) == ("b", "c=d")
    assert {hit.header("x-start") for hit in site.log} == {"seen"}
    items = [{"path": "/other", "word": "w", "tag": [1]}, {"failed": "/missing"}]
    assert bag(fleet.items()) == bag(items)
    failures = fleet.failures("sown")
    assert [failure.reason for failure in failures] == ["bad_seed"] * len(bad)
    assert any("of the spider's own" in failure.error for failure in failures)
    assert "hunter2" not in worker.log


def test_urgent_keys_and_high_scores_go_first_and_a_wrong_type_is_explained(fleet, site):
    site.route = lambda hit: links()
    client = fleet.redis.client
    as_zset = {"REDIS_START_URLS_AS_ZSET": True}
    seeds = [json.dumps({"url": f"{site.url}/{n}", "priority": n}) for n in (2, 3, 1)]
    assert fleet.command("dist", "seed", "sown", *seeds, **as_zset).returncode == 0
    client.sadd("sown:later", "of the wrong type")
    refusal = fleet.command("dist", "seed", "sown", A, "--key", "sown:later", **as_zset)
    worker = fleet.start("sown", args={"redis_batch_size": 1, "max_idle_time": 0}, **as_zset)
    worker.wait_for_log("its seeds are not read")
    for text in (refusal.stderr, worker.log):
        assert "'sown:later' is a set, not a zset" in text
        assert "REDIS_START_URLS_AS_SET = True" in text
    client.pipeline().delete("sown:later").zadd("sown:later", {f"{site.url}/4": 9}).execute()
    fleet.wait_for_hits(4)
    assert [hit.path for hit in site.log] == ["/3", "/2", "/1", "/4"]


def test_the_command_adds_good_lines_in_order_and_names_bad_ones(fleet):
    urls = [f"https://example.com/{number}" for number in range(5000)]
    text = "\n".join([*urls[:3000], "", "\x1b[2Jexample.com", *urls[3000:]])
    done = fleet.command("dist", "seed", "tree", A, "--file", "-", input=text)
    assert (done.returncode, done.stdout) == (1, "Seeds added to tree:start_urls: 5001.\n")
    assert done.stderr.startswith("line 3002: it is not a URL") and "\x1b" not in done.stderr
    assert fleet.redis.client.lrange("tree:start_urls", 0, -1) == [*map(str.encode, [A, *urls])]
    for spider in ("misspelt", "late_key"):
        assert "--key" in fleet.command("dist", "seed", spider, A).stderr
    assert fleet.redis.client.dbsize() == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"url": None}, 'no "url"'),
        ({"url": "file:///etc/passwd"}, "file:"),
        ({"url": "http://a:port/"}, "host and port"),
        ({"url": "http://a,title"}, "host"),
        ({"url": f"{A} {A}"}, "not one URL"),
        ({"json": json.loads("[" * 40 + "]" * 40)}, "nested"),
        ({"meta": {"download_slot": []}}, "download_slot"),
        ({"meta": {"delay": float("inf")}}, "delay"),
        ({"priority": "high"}, "priority"),
        ({"body": "a", "other": "b"}, "only one of"),
        ({"meta": {"referrer_policy": "os.abort"}}, "import path"),
        ({"meta": {"ftp_local_filename": "a"}}, "ftp_local_filename"),
        ({"meta": {"download_handler": "file"}}, "download_handler"),
        *(
            ({"callback": name}, "own public methods")
            for name in ("log", "close", "setup_redis", "make_request_from_data", "name", "none")
        ),
    ],
)
def test_a_bad_seed_says_why(fields, cause):
    with pytest.raises(BadSeed, match=cause):
        seed_request(Sown(), json.dumps({"url": A} | fields).encode())


@given(st.from_regex(r"https?://[a-c.:0-9-]{0,9}(/[ -~]{0,9})?", fullmatch=True) | st.text())
def test_a_worker_accepts_every_line_that_the_command_does(text):
    line = seed_line(1, text)
    assert line.error or parse_seed(line.data)["url"]


def read(tmp_path, name, content, *options):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_seeds(str(path), *options))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", f"\ufeff{A} \r\n\r\n# a note\r\n\tHTTPS{B[5:]}"),
        ("a.txt", f"{A}\r{B}\r"),
        ("a.csv", f'Link\n{A}\n"{B}"\n'),
        ("a.csv", f"URL\n{A}\n{B}\n"),
        ("a.csv", f'Export,,\n,,\nName, URL ,Image\n"x\ny",{A},{A}.png\n,,\nz,"{B}",\n'),
        ("a.csv", f'sep=;\nPage;Price\n{A};1,5\n"{B}";2\n'),
        ("a.csv", f'x,{A}\ny,"{B}"\n'),
        ("a.csv", f'\ufeffurl,n\n{A},1\n#{A},2\n\ufeffURL,n\n"{B}",3\n'),
        ("a.csv", f'n,link\n1,{A}\nn,link\n#2,"{B}"\n'),
        ("a.txt", f"url\n{A}\nurl\n{B}\n"),
        ("a.txt", f"{A}\tx\n{B}\ty\n"),
        ("a.csv", f'name,url\ncaf\xe9,{A}\nb,"{B}"\n'.encode("cp1252")),
    ],
)
def test_files_as_people_save_them_give_the_same_seeds(tmp_path, name, content):
    lines = read(tmp_path, name, content)
    assert [(line.data.decode(), line.error) for line in lines] == [(A, ""), (B, "")]


def test_a_first_row_with_a_url_is_no_header(tmp_path):
    lines = read(tmp_path, "a.csv", "#1 book,http://shop/1\nanother,http://shop/2\n")
    assert [line.data for line in lines] == [b"http://shop/1", b"http://shop/2"]


def test_bad_rows_are_named_by_their_line(tmp_path):
    content = (
        f'name,url\n"two\nlines",{A}\nempty,\nunquoted,{B}\nx,example.com\ny,#N/A\n"open,{A}\n'
    )
    bad = [line.number for line in read(tmp_path, "a.csv", content) if line.error]
    assert bad == [4, 5, 6, 7, 8]


def test_a_column_can_be_chosen(tmp_path):
    assert read(tmp_path, "a.csv", f"page,image\n{A}1,{A}\n", "Image") == [(2, A.encode(), "")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"page,image\n{A},{A}\n", "'page' and 'image'"),
        (f"{A}\n{A},title\n", "no header"),
        (f"url\n{A}\n".encode("utf-16"), "not UTF-8"),
        (f'["{A}"]', "JSON Lines"),
    ],
)
def test_an_ambiguous_file_is_refused(tmp_path, content, cause):
    with pytest.raises(DistError, match=cause):
        read(tmp_path, "a.csv", content)
