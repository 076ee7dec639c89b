"""Fetches a record's links. They come from strangers, and must not reach the library's network."""

import ipaddress
import socket
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import httpx

from indexing.remote.client import Reply, fetch
from indexing.remote.gate import Failure

MAX_REDIRECTS = 5
_CARRIERS = tuple(map(ipaddress.ip_network, ("64:ff9b::/96", "::ffff:0:0/96", "::/96")))
"""IPv6 addresses that stand for the IPv4 address in their last bytes."""


def resolve(host: str) -> list[str]:
    return [str(entry[4][0]) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def is_public(address: str) -> bool:
    own = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(own, ipaddress.IPv6Address):
        if own.sixtofour or own.teredo or own.is_site_local:
            return False
        if any(own in network for network in _CARRIERS):
            return is_public(str(ipaddress.IPv4Address(own.packed[-4:])))
    return own.is_global and not own.is_multicast and not own.is_reserved


@dataclass(frozen=True)
class LinkFetcher:
    http: httpx.Client
    """Without a proxy, redirects and kept connections, any of which would evade the check."""
    allowed_hosts: Sequence[str]
    timeout: float
    resolver: Callable[[str], list[str]] = resolve

    def get(self, link: str) -> Reply:
        deadline = time.monotonic() + self.timeout
        try:
            url = httpx.URL(link)
            for _ in range(MAX_REDIRECTS + 1):
                if time.monotonic() > deadline:
                    raise Failure(f"the link still redirects after {self.timeout:g} s", weight=2)
                reply = fetch(self.http, self._request(url), self.timeout)
                if not 300 <= reply.status < 400 or "Location" not in reply.headers:
                    return reply
                url = url.join(reply.headers["Location"])
        except (httpx.InvalidURL, ValueError):
            raise Failure("the link is no valid address", weight=0) from None
        raise Failure(f"the link redirects over {MAX_REDIRECTS} times")

    def _request(self, url: httpx.URL) -> httpx.Request:
        """It goes to the address that was checked, since a second look-up may give another."""
        if url.scheme not in ("http", "https") or not url.host or url.userinfo:
            raise Failure("the link is not a plain http(s) address", weight=0)
        host = url.raw_host.decode()
        try:
            addresses = self.resolver(host)
        except OSError:
            raise Failure("the link's host is unknown") from None
        is_allowed = url.host in map(str.lower, self.allowed_hosts)
        if not addresses or not (is_allowed or all(map(is_public, addresses))):
            raise Failure("the link is not at a public address; see allowed_link_hosts", weight=0)
        self.http.cookies.clear()  # they would be kept by address, which hosts may share
        return self.http.build_request(
            "GET",
            url.copy_with(host=min(addresses, key=lambda address: ":" in address)),
            headers={"Host": url.netloc.decode()},
            extensions={"sni_hostname": host},
        )
