"""A Redis that takes TLS, with certificates that are their own authorities."""

from tests.support.redis_server import RedisServer, free_port
from tests.support.tls_site import self_signed


class Certificates:
    def __init__(self, directory):
        self.server = self_signed(directory / "server.pem", "127.0.0.1")
        self.client = self_signed(directory / "client.pem", "127.0.0.1")
        self.both = directory / "both.pem"  # Servers are each other's clients too.
        self.both.write_bytes(self.server.read_bytes() + self.client.read_bytes())
        self.params = {"ssl_ca_certs": str(self.server), "ssl_certfile": str(self.client)}
        self.query = "&".join(f"{name}={value}" for name, value in self.params.items())

    def options(self, port):
        """For a server that demands a client certificate on this port."""
        return [
            *("--tls-port", str(port), "--tls-replication", "yes", "--tls-cluster", "yes"),
            *("--tls-cert-file", self.server, "--tls-key-file", self.server),
            *("--tls-ca-cert-file", self.both),
        ]


class TlsRedis(RedisServer):
    """`client` and `url` stay with the plain port."""

    def __init__(self, directory, certificates, *options, **terms):
        self.tls_port = free_port()
        super().__init__(directory, *certificates.options(self.tls_port), *options, **terms)
