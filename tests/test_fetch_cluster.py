"""A bulk fetch on Redis Cluster lives in one slot."""

from redis.crc import key_slot

from tests.support.cluster import Cluster
from tests.support.fetching import mixed_urls, outcomes
from tests.support.fleet import Fleet
from tests.support.waiting import wait_for


def test_a_fetch_on_a_cluster_can_be_joined_and_watched_and_leaves_nothing(tmp_path, site):
    site.route = outcomes
    expected = mixed_urls(site, 200)
    (tmp_path / "urls.txt").write_text("".join(f"{url}\n" for url, _, _ in expected))
    with Cluster(tmp_path / "redis") as cluster, Fleet(tmp_path, cluster, site) as fleet:

        def start(*arguments):
            # A project's number of partitions is for its spiders.
            settings = ("-s", f"REDIS_URL={cluster.url}", "-s", "DIST_PARTITIONS=6")
            return fleet.python("-m", "scrapy", "dist", "fetch", *arguments, *settings)

        site.open.clear()
        owner = start("urls.txt", "-o", "out.jl", "-s", "DIST_JOB=prices")
        wait_for(lambda: site.log or not owner.running)
        assert owner.running, owner.log
        helper = start("--join", "prices")
        wait_for(lambda: fleet.status("dist-fetch", DIST_JOB="prices").workers == 2)
        keys = set(cluster.client.scan_iter()) - {b"dist:fetches"}
        assert len({key_slot(key) for key in keys}) == 1
        site.open.set()

        assert (owner.wait(), helper.wait()) == (0, 0), owner.log + helper.log
        results = fleet.read("out.jl")
        found = [(each["url"], each["status"], (each["body"] or "").encode()) for each in results]
        assert found == expected
        assert list(cluster.client.scan_iter()) == []
