"""Which hosts a sandboxed process may reach. Nothing here touches the network."""

import ipaddress
import re
from collections.abc import Iterable
from typing import Self
from urllib.parse import urlsplit

from attrs import frozen

_WEB_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}
_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_LONGEST_NAME = 253
# Cloud metadata services that are not link-local: AWS over IPv6, and Alibaba.
_METADATA = (ipaddress.ip_network("fd00:ec2::/32"), ipaddress.ip_network("100.100.100.200"))

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


@frozen
class Target:
    """A host and a port that a sandboxed process asks for."""

    # In lower case, with no final dot and no brackets.
    host: str
    port: int

    @classmethod
    def of_url(cls, url: str) -> Self:
        """Return the host and port of a URL, or raise `ValueError`."""
        parts = urlsplit(url)
        host = (parts.hostname or "").removesuffix(".")
        port = _WEB_PORTS.get(parts.scheme) if parts.port is None else parts.port
        if not (port and len(host) <= _LONGEST_NAME and (_NAME.fullmatch(host) or _address(host))):
            raise ValueError("it names no host and port")
        return cls(host, port)

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def as_option(self) -> str:
        """What `hosts=` needs in order to allow it."""
        plain = self.port in _WEB_PORTS.values() and not self.is_this_machine
        return self.authority.removesuffix(f":{self.port}") if plain else self.authority

    @property
    def is_this_machine(self) -> bool:
        """Whether it is `localhost` or a loopback address, and not just resolves to one."""
        address = _address(self.host)
        return address.is_loopback if address else self.host == "localhost"


@frozen
class NetworkPolicy:
    """The hosts that one sandboxed process may reach."""

    # As in `hosts=`: `example.com`, `*.example.org` or `example.com:8443`.
    listed: tuple[str, ...] = ()
    provider: tuple[Target, ...] = ()
    barred: tuple[str, ...] = ()

    def allows(self, target: Target) -> bool:
        if not self.could_allow(target):
            return False
        return target in self.provider or any(_covers(each, target) for each in self.listed)

    def could_allow(self, target: Target) -> bool:
        """Whether listing the target in `hosts=` would allow it."""
        address = _address(target.host)
        if address and _is_off_limits(address) and not address.is_loopback:
            return False
        return target.host not in self.barred

    def may_connect(self, target: Target, addresses: Iterable[str]) -> bool:
        """Whether the addresses are safe. A listed name must not be pointed at this machine."""
        resolved = [address for each in addresses if (address := _address(each))]
        may_be_local = target.is_this_machine or target in self.provider
        return not any(
            _is_off_limits(each) and not (each.is_loopback and may_be_local) for each in resolved
        )

    def on_this_machine(self) -> list[Target]:
        """Return the local servers. Programs bypass the proxy for those, so each needs a port."""
        listed = (Target(name, port) for name, port in map(_split, self.listed) if port)
        return [each for each in dict.fromkeys((*self.provider, *listed)) if each.is_this_machine]


def _split(listed: str) -> tuple[str, int | None]:
    name, _, port = listed.rpartition(":")
    return (name.strip("[]"), int(port)) if name and port.isdigit() else (listed.strip("[]"), None)


def _covers(listed: str, target: Target) -> bool:
    name, port = _split(listed)
    if target.port not in ([port] if port else _WEB_PORTS.values()):
        return False
    if name.startswith("*."):
        return target.host.endswith(name[1:]) and not _address(target.host)
    return target.host == name


def _address(host: str) -> Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _is_off_limits(address: Address) -> bool:
    local = address.is_loopback or address.is_link_local or address.is_unspecified
    return local or address.is_multicast or any(address in each for each in _METADATA)
