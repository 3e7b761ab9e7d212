"""The authority by which the proxy stands in for a provider's HTTPS server. All of it blocks.

Its private key is in the host's memory alone, and only sandboxed agents are told to trust it.
"""

import ipaddress
import os
import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import certifi
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

from kanna_ls.network import CERTIFICATE_FILES

_AUTHORITY = "kanna-ls sandbox"
_VALID = timedelta(days=3650)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_KEY = ec.generate_private_key(ec.SECP256R1())
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


def _certificate(
    name: str, key: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType
) -> bytes:
    subject, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, _AUTHORITY))
    now, public = datetime.now(UTC), key.public_key()
    builder = x509.CertificateBuilder(
        issuer, subject, public, x509.random_serial_number(), now - _VALID, now + _VALID
    ).add_extension(x509.BasicConstraints(ca=key is _KEY, path_length=None), critical=True)
    for extension in (
        x509.SubjectKeyIdentifier.from_public_key(public),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(_KEY.public_key()),
        *extensions,
    ):
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(_KEY, hashes.SHA256()).public_bytes(Encoding.PEM)


_ROOT = _certificate(_AUTHORITY, _KEY, _SIGNS_CERTIFICATES)


def bundle(environment: Mapping[str, str]) -> bytes:
    """Return our authority's certificate, with all that a program would trust otherwise."""
    system = ssl.get_default_verify_paths().cafile or certifi.where()
    parts = [_ROOT]
    for file in dict.fromkeys([system, *map(environment.get, CERTIFICATE_FILES)]):
        with suppress(OSError):
            # Only certificates, since such a file may hold a private key too.
            parts += _CERTIFICATE.findall(Path(file).read_bytes()) if file else []
    return b"\n".join([*dict.fromkeys(parts), b""])


@cache
def server_context(host: str) -> ssl.SSLContext:
    try:
        name: x509.GeneralName = x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        name = x509.DNSName(host)
    key = ec.generate_private_key(ec.SECP256R1())
    serves = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
    chain = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    chain += _certificate("provider", key, x509.SubjectAlternativeName([name]), serves)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # `ssl` reads only files, and this one is on no disk.
    with open(os.memfd_create("certificate"), "wb", buffering=0) as file:
        file.write(chain)
        context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
    return context
