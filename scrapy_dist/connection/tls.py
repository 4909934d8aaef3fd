"""Checks the TLS options before they are used, when an error can still name the one at fault."""

import ssl
from typing import Any

from scrapy_dist.errors import DistError


def checked_tls(options: dict[str, Any]) -> dict[str, Any]:
    if not options.get("ssl") and not options.get("sentinel_ssl"):
        given = [name for name, value in options.items() if name.startswith("ssl_") and value]
        if given and "ssl" not in options and "connection_class" not in options:
            raise DistError(
                f"The Redis option {given[0]} is set, but TLS is off. Start REDIS_URL with rediss"
                ' in place of redis, or add "ssl": True to REDIS_PARAMS.'
            )
        if "connection_class" in options:
            return options
        return {name: value for name, value in options.items() if not name.startswith("ssl")}
    context, names = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "ssl_ca_certs"
    try:
        if authority := options.get("ssl_ca_certs"):
            context.load_verify_locations(authority)
        names = "ssl_certfile and ssl_keyfile"
        if options.get("ssl_certfile") or options.get("ssl_keyfile"):
            # Without a password, OpenSSL would ask for one on the terminal.
            password = options.get("ssl_password") or ""
            files = (options.get("ssl_certfile", ""), options.get("ssl_keyfile"))
            context.load_cert_chain(*files, password)
    except ssl.SSLError:
        raise DistError(
            f"Cannot use the Redis option {names}. Give PEM files, a key that belongs to the"
            " certificate, and ssl_password if the key is encrypted."
        ) from None
    except OSError as error:
        raise DistError(f"Cannot read the Redis option {names}: {error.strerror}.") from None
    return options
