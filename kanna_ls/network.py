"""The proxy and the certificates that an environment names, for the host's own requests."""

import ipaddress
import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

if TYPE_CHECKING:
    import httpx

# Each names a file of certificates, for some kind of program.
CERTIFICATE_FILES = (
    *("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    "CODEX_CA_CERTIFICATE",
)
PROXY_VARIABLE = re.compile(r"(https?|all|no)_proxy", re.IGNORECASE)


def proxy_for(url: str, environment: Mapping[str, str], *, or_all: bool = False) -> str | None:
    """Return the URL of the proxy for a request, if it needs one. Raises `ValueError`.

    `or_all` also takes `ALL_PROXY`, which often names a SOCKS proxy.
    """

    def setting(name: str) -> str:
        return (environment.get(name) or environment.get(name.upper(), "")).strip()

    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    exempt = re.findall(r"[^\s,]+", setting("no_proxy").lower())
    if any(_covers(each, parts.hostname or "", port) for each in exempt):
        return None
    proxy = setting(f"{parts.scheme}_proxy") or (setting("all_proxy") if or_all else "")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy or None


def _covers(entry: str, host: str, port: int) -> bool:
    """Whether an entry of `NO_PROXY` names a host: by address, range, or name with its own."""
    for name in (entry, entry.removesuffix(f":{port}")):
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(name.strip("[]"), strict=False):
                return True
        if name == "*" or f".{host}".endswith(f".{name.lstrip('*.')}"):
            return True
    return False


def tls_context(environment: Mapping[str, str]) -> ssl.SSLContext:
    """Trust the system's authorities, the common ones, and those that the environment names.

    Blocks. Raises `OSError` if `SSL_CERT_FILE` cannot be read.
    """
    import certifi  # Python from python.org finds no authorities on macOS.

    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    file, folder = (environment.get(name) or None for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"))
    if file or folder:
        context.load_verify_locations(file, folder)
    for other in filter(None, map(environment.get, CERTIFICATE_FILES[1:])):
        with suppress(OSError):  # It is meant for another program, and may be stale.
            context.load_verify_locations(other)
    return context


def http_client(url: str, environment: Mapping[str, str], **options: Any) -> "httpx.AsyncClient":
    """Make an HTTP client for a server. Blocks: it loads modules and certificates."""
    import httpx

    proxy = proxy_for(url, environment)
    # Loading the authorities takes a tenth of a second. A context with none trusts nobody.
    is_plain = url.startswith("http:") and not (proxy or options.get("follow_redirects"))
    verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain else tls_context(environment)
    # httpx would look in the host's own environment, which is not the job's or the project's.
    return httpx.AsyncClient(proxy=proxy, verify=verify, trust_env=False, **options)
