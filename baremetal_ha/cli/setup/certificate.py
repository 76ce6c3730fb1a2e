"""The API's certificate, for a site that has no CA of its own."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import Final

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from baremetal_ha.cli.installation import NAME

LIFETIME: Final = timedelta(days=3650)
RENEW_WITHIN: Final = timedelta(days=365)
# A server fresh from its box may have a clock that is years behind, and its agent must verify us.
_START: Final = datetime(2020, 1, 1, tzinfo=UTC)


def self_signed(names: Iterable[str]) -> tuple[bytes, bytes]:
    """A certificate and its key. It is no CA, so whoever trusts it trusts only these names."""
    key, serial = ec.generate_private_key(ec.SECP256R1()), x509.random_serial_number()
    # A client finds a trusted certificate by its subject, and may know several sites'.
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"{NAME} {serial % 2**32:08x}")])
    public = key.public_key()
    certificate = (
        x509.CertificateBuilder(subject, subject, public, serial)
        .not_valid_before(_START)
        .not_valid_after(datetime.now(UTC) + LIFETIME)
        .add_extension(x509.SubjectAlternativeName(map(_general_name, names)), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(public), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    plain = (serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem), key.private_bytes(pem, *plain)


def still_serves(pem: bytes, key: bytes, names: Iterable[str]) -> bool:
    try:
        certificate = x509.load_pem_x509_certificate(pem)
        listed = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        public = serialization.load_pem_private_key(key, None).public_key()
    except (ValueError, TypeError, x509.ExtensionNotFound):
        return False
    return (
        public == certificate.public_key()
        and certificate.not_valid_after_utc > datetime.now(UTC) + RENEW_WITHIN
        and all(_general_name(name) in listed for name in names)
    )


def is_anothers(pem: bytes) -> bool:
    """An operator has put it in the place of ours, and we must not write over it or its key."""
    try:
        return (
            not x509.load_pem_x509_certificate(pem)
            .issuer.rfc4514_string()
            .startswith(f"CN={NAME} ")
        )
    except ValueError:
        return False


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(name))
    except ValueError:
        return x509.DNSName(name.lower())
