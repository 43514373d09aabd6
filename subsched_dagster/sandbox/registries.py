"""Has the proxy add a registry's password to the setup's downloads, so that no sandbox ever holds it.

A setup runs code that an agent can write, such as a package's install script. To add a header, the proxy must open the
connection, so it shows a certificate for the registries' names that only this one command trusts.
"""

import base64
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from subsched_dagster.config.network import Registry
from subsched_dagster.sandbox.credentials import read_password

PORT_OPTIONS = "ssl-bump tls-cert=/tmp/own.pem generate-host-certificates=off"

# A path with `..` could lead from the registry to the rest of its server, where the password may work too.
_COMMON = r"""acl download method GET HEAD
acl climbs urlpath_regex -i (\.|%2e)(\.|%2e)(/|%2f|\\|%5c|;|\?|$)
"""
_ONE = """acl registry{number} url_regex {pattern}
request_header_access Authorization deny registry{number}
request_header_add Authorization "{header}" registry{number} download !climbs{earlier}
"""


@dataclass(frozen=True)
class Passwords:
    """What the proxy needs for the registries."""

    rules: str = field(repr=False)
    files: dict[str, str] = field(repr=False)
    authority: str


def passwords_for(registries: Sequence[Registry]) -> Passwords:
    rules = _COMMON
    for number, each in enumerate(sorted(registries, key=lambda each: -len(each.url))):  # the nearest address counts
        password = read_password(each.password_file, as_token=not each.username)
        basic = base64.b64encode(f"{each.username}:{password}".encode()).decode()
        header = f"Basic {basic}" if each.username else f"Bearer {password}"
        earlier = "".join(f" !registry{other}" for other in range(number))
        rules += _ONE.format(number=number, pattern=_pattern(each), header=header, earlier=earlier)
    hosts = sorted({each.host for each in registries})
    encrypted = sorted({each.host for each in registries if each.url.startswith("https:")}) or [".invalid"]
    rules += f"acl opened dstdomain -n {' '.join(encrypted)}\nssl_bump bump opened\nssl_bump none all\n"
    authority, own = _certificates(hosts)
    files = {"own.pem": own}
    if trusted := os.environ.get("SSL_CERT_FILE"):  # a company's own authority
        files["trusted.pem"] = Path(trusted).read_text(errors="replace")
        rules += "tls_outgoing_options cafile=/tmp/trusted.pem\n"
    return Passwords(rules, files, authority)


def _pattern(registry: Registry) -> str:
    """Return Squid's pattern for the addresses beneath a registry's."""
    scheme, _, rest = registry.url.rstrip("/").partition("://")
    port = f"(:{registry.port})" + "?" * (registry.port == {"http": 80, "https": 443}[scheme])
    path = re.sub(r"^[^/]*", "", rest)
    return f"^{scheme}://{registry.host}{port}{path}(/|$)".replace(".", r"\.")


def _certificates(hosts: Sequence[str]) -> tuple[str, str]:
    """Return a throw-away authority's certificate, and the key and certificate that it gives these hosts."""
    signer, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer, now = x509.Name.from_rfc4514_string("CN=subsched proxy authority"), datetime.now(UTC)

    def certify(subject: x509.Name, of: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> str:
        start, end = now - timedelta(days=1), now + timedelta(days=7)
        draft = x509.CertificateBuilder(issuer, subject, of.public_key(), x509.random_serial_number(), start, end)
        draft = draft.add_extension(x509.BasicConstraints(ca=of is signer, path_length=None), critical=True)
        draft = draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(of.public_key()), critical=False)
        for extension in (x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), *extensions):
            draft = draft.add_extension(extension, critical=isinstance(extension, x509.KeyUsage))
        return draft.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()

    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
    names = x509.SubjectAlternativeName([x509.DNSName(host) for host in hosts])
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    own = certify(x509.Name.from_rfc4514_string("CN=subsched proxy"), key, names)
    return certify(issuer, signer, signs_certificates), own + secret.decode()
