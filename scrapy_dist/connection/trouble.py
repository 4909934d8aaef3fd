"""Says where a client connects, and what to fix when it cannot."""

from collections.abc import Iterator
from contextlib import contextmanager

from redis import Redis, exceptions
from redis.cluster import ClusterNode, RedisCluster

from scrapy_dist.connection.sentinel import SentinelRefusal
from scrapy_dist.errors import DistError
from scrapy_dist.store.misdirection import diagnose, node_name, node_of

_TLS_OR_NOT = (
    "If it takes only TLS, REDIS_URL must start with rediss, and it may want a client certificate"
    " (ssl_certfile and ssl_keyfile)."
)
_NO_TLS = "If it does not take TLS, REDIS_URL must start with redis, not rediss."

# By what the error says. The first that fits is given.
_ADVICE = {
    "mismatch": "Connect by a name that is in its certificate.",
    "CERTIFICATE_VERIFY_FAILED": "For a private authority, give its certificate as ssl_ca_certs.",
    "ALERT": "It may want a client certificate that it trusts (ssl_certfile and ssl_keyfile).",
    "WRONG_VERSION_NUMBER": _NO_TLS,
    "Timeout connecting": f"Check that it is running, and REDIS_URL. {_NO_TLS}",
    "reset by peer": _TLS_OR_NOT,
    "closed by server": _TLS_OR_NOT,
    "Broken pipe": _TLS_OR_NOT,
    "EOF occurred": _TLS_OR_NOT,
    "cluster support disabled": "For one server, leave +cluster out of REDIS_URL.",
    "is no sentinel": "List the sentinels in REDIS_URL (port 26379, as a rule), not the servers.",
    "has no service": "Correct the name after the hosts in REDIS_URL.",
    "": "Check that it is running, and REDIS_URL.",
}


def address(client: Redis) -> str:
    """Where the client connects, without credentials. A failover does not change it."""
    if isinstance(client, RedisCluster):
        return cluster_address(client.startup_nodes)
    options = client.connection_pool.connection_kwargs
    if "path" in options:
        return f"unix://{options['path']}"
    if sentinels := options.get("sentinels"):
        return f"{sentinels.names}/{sentinels.service}/{options.get('db', 0)} (Sentinel)"
    return f"{node_name(node_of(client))}/{options.get('db', 0)}"


def cluster_address(nodes: list[ClusterNode]) -> str:
    return f"{','.join(node_name((node.host, node.port)) for node in nodes)} (cluster)"


@contextmanager
def explained(client: Redis) -> Iterator[None]:
    """Turns what Redis raises into a message that says what to fix."""
    try:
        yield
    except (exceptions.RedisError, exceptions.RedisClusterException) as error:
        plain = not isinstance(client, RedisCluster)
        refused = isinstance(error, exceptions.ResponseError)
        if plain and refused and (advice := diagnose(client, error)):
            raise DistError(advice) from None
        raise explanation(address(client), error) from None


def explanation(where: str, error: BaseException) -> DistError:
    if isinstance(error, SentinelRefusal):
        return DistError(
            f"The sentinels of {where} refused the user name or password. Give theirs as the"
            " options sentinel_username and sentinel_password, in REDIS_URL or REDIS_PARAMS."
        )
    if isinstance(error, exceptions.AuthenticationError):
        return DistError(
            f"Redis at {where} refused the user name or password."
            " Check them in REDIS_URL or REDIS_PARAMS."
        )
    # A server quotes the arguments of a command that it does not know, even those of AUTH.
    said = str(error).partition(", with args beginning")[0].rstrip(".")
    if isinstance(error, exceptions.NoPermissionError) or _denied_in_script(said):
        return DistError(f"The user of Redis at {where} lacks a right: {said}")
    advice = next(advice for sign, advice in _ADVICE.items() if sign in said)
    return DistError(f"Cannot use Redis at {where}: {said}. {advice}")


def _denied_in_script(said: str) -> bool:
    return "ACL failure in script" in said or "The user executing the script" in said
