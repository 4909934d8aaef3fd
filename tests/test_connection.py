"""URLs, TLS, ACL users and Unix sockets."""

import re
import shlex
import tempfile
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from redis import Redis
from redis.cluster import RedisCluster
from scrapy.settings import Settings

from scrapy_dist.connection import (
    address,
    explained,
    get_redis,
    get_redis_from_settings,
    store_client,
)
from scrapy_dist.connection.url import read_url
from scrapy_dist.errors import DistError
from scrapy_dist.store.server import inspect_server
from tests.support.connecting import closed_port, refusal
from tests.support.fleet import ROOT, Fleet
from tests.support.judge import each_once
from tests.support.redis_server import RedisServer, free_port
from tests.support.sentinel import SERVICE, SentinelServer
from tests.support.site import tree
from tests.support.tls_redis import Certificates, TlsRedis
from tests.support.waiting import wait_for


@pytest.mark.parametrize(
    ("url", "kind", "nodes", "service", "options"),
    [
        (" REDIS://a/2\n", "server", [], "", {"host": "a", "db": 2}),
        ("rediss://[::1]:7", "server", [], "", {"host": "::1", "port": 7, "ssl": True}),
        (
            "redis://u:p@ss@a?ssl=no",
            "server",
            [],
            "",
            {"host": "a", "username": "u", "password": "p@ss", "ssl": False},
        ),
        ("unix:///a%20b@c?db=1", "unix", [], "", {"unix_socket_path": "/a b@c", "db": 1}),
        ("redis+cluster://a,[::1]:7/", "cluster", [("a", 6379), ("::1", 7)], "", {}),
        (
            "rediss+sentinel://a, b:7/s/3",
            "sentinel",
            [("a", 26379), ("b", 7)],
            "s",
            {"db": 3, "ssl": True},
        ),
        (
            "redis+sentinel://a/s?sentinel_password=x+y=",
            "sentinel",
            [("a", 26379)],
            "s",
            {"sentinel_password": "x+y="},
        ),
    ],
)
def test_a_url_is_read(url, kind, nodes, service, options):
    assert list(vars(read_url(url)).values()) == [kind, nodes, service, options]


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_encoded_password_arrives_whole(data, watch):
    login, option = (quote(each, safe="") for each in (data, watch))
    options = read_url(f"redis+sentinel://:{login}@a,b/s?sentinel_password={option}").options
    assert options == {"password": data, "sentinel_password": watch}


@given(st.text("/?#@&=:,[]%1a", max_size=5), st.sampled_from(["redis", "redis+sentinel", "unix"]))
@example("@/", "unix")
def test_no_part_of_an_unencoded_password_is_shown(middle, scheme):
    place = {"redis": "a", "redis+sentinel": "a/s", "unix": "/a"}[scheme]
    try:
        shown = address(get_redis(f"{scheme}://:hunter2{middle}hunter2@{place}"))  # Not connected.
    except DistError as error:
        shown = str(error)
    assert "hunter2" not in shown


@pytest.mark.parametrize(
    ("url", "params", "message"),
    [
        ("redis+sentinel://:hunter2@a:1", {}, "/service"),
        ("redis+sentinel://a/s/first", {}, "/service"),
        ("redis+sentinel://a/s?sentinel_password=a&hunter2=b", {}, "percent-encoded"),
        ("redis+sentinel://a/s?sentinel_pasword=hunter2", {}, "Did you mean sentinel_password"),
        ("redis+cluster://a:1,,", {}, "must look like redis.cluster"),
        ("redis+cluster://127.0.0.1:99999", {}, "must look like redis.cluster"),
        ("redis+cluster://a:1/2", {}, "only database 0"),
        ("redis+cluster://a:1", {"pasword": "hunter2"}, "Did you mean password"),
        ("redis+cluster://a:1", {"ssl_ca_certs": "ca.pem"}, "TLS is off"),
        ("redis+cluster://a:1", {"redis_cls": "fakeredis.FakeRedis"}, "does not fit"),
        ("redis://a:1,b:2", {}, "several hosts"),
        ("redis://a?sentinel_password=hunter2", {}, "starts with redis.sentinel"),
        ("redis://a?socket_timeout=soon", {}, "socket_timeout"),
        ("rediss://a?ssl_ca_certs=missing.pem", {}, "ssl_ca_certs: No such file"),
        ("rediss://a", {"ssl_certfile": __file__}, "ssl_certfile and ssl_keyfile. Give PEM"),
        ("unix://relative/path", {}, "must look like unix"),
    ],
)
def test_a_bad_url_or_option_is_named(url, params, message):
    # Should a check let one through, it leads nowhere but to a socket of the test's own.
    with closed_port() as port, pytest.raises(DistError, match=message) as error:
        url = url.replace("//a:1", f"//127.0.0.1:{port}")
        store_client(Settings({"REDIS_URL": url, "REDIS_PARAMS": params}))
    assert "hunter2" not in str(error.value)


def test_the_url_cannot_change_what_the_store_relies_on(redis):
    settings = Settings({"REDIS_URL": f"{redis.url}?decode_responses=True"})
    assert get_redis_from_settings(settings).echo("a") == "a"
    assert store_client(settings).echo("a") == b"a"


@pytest.fixture
def certificates(tmp_path):
    return Certificates(tmp_path)


def test_tls_with_a_client_certificate(tmp_path, site, certificates):
    site.route = tree(30)
    with (
        TlsRedis(tmp_path / "tls", certificates, password="hunter2") as redis,
        Fleet(tmp_path, redis, site) as fleet,
    ):
        url = f"rediss://:hunter2@127.0.0.1:{redis.tls_port}"
        (worker,) = fleet.crawl(
            1, "unfiltered", REDIS_URL=f"{url}?{certificates.query}", LOG_LEVEL="DEBUG"
        )
        assert site.counts() == each_once(30)
        assert len(fleet.stored_items("unfiltered")) == 60
        assert "hunter2" not in worker.log

        params = certificates.params | {"ssl": True, "password": "hunter2"}
        parts = {"REDIS_HOST": "127.0.0.1", "REDIS_PORT": redis.tls_port, "REDIS_PARAMS": params}
        assert store_client(Settings(parts)).ping()
        assert "as ssl_ca_certs" in refusal(url)
        assert "client certificate" in refusal(f"{url}?ssl_ca_certs={certificates.server}")
        assert "must start with rediss" in refusal(url.replace("rediss", "redis"))
        by_name = f"{url.replace('127.0.0.1', 'localhost')}?{certificates.query}"
        assert "a name that is in its certificate" in refusal(by_name)
        assert get_redis(f"{by_name}&ssl_check_hostname=false").ping()


def test_tls_through_a_sentinel_with_its_own_user(tmp_path, certificates):
    port, rights = free_port(), documented_rights("finder")
    with (
        TlsRedis(tmp_path / "tls", certificates) as redis,
        SentinelServer(
            tmp_path / "s", redis.tls_port, *certificates.options(port), password="admin"
        ) as sentinel,
    ):
        sentinel.client.execute_command(*rights)
        query = f"{certificates.query}&sentinel_username=finder&sentinel_password=PASSWORD"
        by_tls = get_redis(f"rediss+sentinel://127.0.0.1:{port}/{SERVICE}?{query}")
        plain = f"rediss+sentinel://127.0.0.1:{sentinel.port}/{SERVICE}?{query}&sentinel_ssl=false"
        with by_tls, get_redis(plain) as mixed:
            assert (by_tls.incr("count"), mixed.incr("count")) == (1, 2)
        assert redis.client.get("count") == b"2"
        assert "as ssl_ca_certs" in refusal(f"rediss+sentinel://127.0.0.1:{port}/{SERVICE}")


def test_a_cluster_by_tls_and_by_urls_that_do_not_fit(tmp_path, redis, certificates):
    options = ("--cluster-enabled", "yes", "--cluster-port", str(free_port()))
    with (
        TlsRedis(tmp_path / "node", certificates, *options, password="hunter2") as node,
        closed_port() as down,
    ):
        node.client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
        host, query = f"127.0.0.1:{node.tls_port}", certificates.query
        advice = '"rediss+cluster://:PASSWORD@' + host + '", with the same TLS options'
        assert advice in refusal(f"rediss://:hunter2@{host}?{query}")
        assert advice in refusal(f"rediss://:hunter2@{host}/1?{query}")
        assert "user name or password" in refusal(f"rediss+cluster://:hunter2-x@{host}?{query}")
        assert "leave +cluster out" in refusal(redis.url.replace("redis", "redis+cluster"))

        wait_for(lambda: node.client.execute_command("CLUSTER INFO")["cluster_state"] == "ok")
        plain = get_redis(f"rediss://:hunter2@{host}?{query}")
        with pytest.raises(DistError, match="node of a Redis Cluster"), explained(plain):
            plain.exists("a", "b")
        url = f"rediss+cluster://:hunter2@127.0.0.1:{down},{host}?{query}"
        with store_client(Settings({"REDIS_URL": url})) as client:
            assert client.incr("count") == 1
            assert address(client) == f"127.0.0.1:{down},{host} (cluster)"
            inspect_server(client).check()
            node.client.config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
            assert inspect_server(client).evicting_policy == "allkeys-lru"
        with get_redis(f"rediss://:hunter2@{host}?{query}", RedisCluster) as client:
            assert client.incr("count") == 2
        url = f"rediss+cluster://crawler:PASSWORD@{host}?{query}"
        node.client.execute_command(*documented_rights("crawler"))
        assert "lacks a right" in refusal(url)
        node.client.execute_command("ACL SETUSER crawler +cluster|slots +command +asking")
        with get_redis(url) as client:
            assert client.rpush("unfiltered:items", "one") == 1


def documented_rights(user):
    (line,) = re.findall(rf"^ACL SETUSER {user} on .*", (ROOT / "docs/redis.md").read_text(), re.M)
    return shlex.split(line.replace("books", "unfiltered"))


def test_a_crawl_by_unix_socket_with_the_documented_rights(tmp_path, site):
    site.route = tree(30)
    with (
        tempfile.TemporaryDirectory() as short,  # A socket's path has about 100 bytes.
        RedisServer(tmp_path / "redis", "--unixsocket", f"{short}/r.sock") as redis,
        Fleet(tmp_path, redis, site) as fleet,
    ):
        redis.client.execute_command(*documented_rights("crawler"))
        fleet.settings["REDIS_URL"] = f"unix://crawler:PASSWORD@{short}/r.sock?db=1"
        assert fleet.command("dist", "seed", "unfiltered", f"{site.url}/extra").returncode == 0
        (worker,) = fleet.crawl(1, "unfiltered")
        assert set(site.counts()) == {"/extra", *each_once(30)}
        assert Redis(port=redis.port, host="127.0.0.1", db=1).llen("unfiltered:items") == 60
        assert "PASSWORD" not in worker.log
        status = fleet.command("dist", "status", "unfiltered")
        assert (status.returncode, "finished" in status.stdout) == (0, True)
        denied = {entry["object"] for entry in redis.client.acl_log(100)}
        assert {name.partition("|")[0] for name in denied} <= {"config", "client", "memory"}
        other = fleet.command("dist", "seed", "tree", site.url)
        assert (other.returncode, "lacks a right" in other.stderr) == (1, True)


def test_the_documented_rights_cover_every_command_in_the_scripts(redis):
    """Also those on paths that a short crawl does not take."""
    redis.client.execute_command(*documented_rights("crawler"))
    sources = "".join(map(Path.read_text, (ROOT / "scrapy_dist").rglob("*.lua")))
    arity = {name.upper(): entry["arity"] for name, entry in redis.client.command().items()}
    used = set(re.findall(r"'([A-Z_]+)'", sources)) & set(arity)
    assert {"HSET", "TIME"} <= used
    for name in used:
        arguments = ["dist:key"] * (abs(arity[name]) - 1)
        assert redis.client.acl_dryrun("crawler", name, *arguments) == b"OK"
