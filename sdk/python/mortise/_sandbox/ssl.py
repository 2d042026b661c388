"""Takes the place of `ssl`, which the interpreter lacks and HTTP clients import.

The host makes every TLS connection and checks every certificate, so a context here only holds settings.
"""

from enum import IntEnum
from typing import Any, NoReturn

OPENSSL_VERSION = "OpenSSL 3.0.0 (TLS is the host's)"
OPENSSL_VERSION_INFO = (3, 0, 0, 0, 0)
OPENSSL_VERSION_NUMBER = 0x30000000
HAS_SNI = HAS_ALPN = HAS_TLSv1_2 = HAS_TLSv1_3 = HAS_NEVER_CHECK_COMMON_NAME = True
PROTOCOL_TLS, PROTOCOL_SSLv23, PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER = 2, 2, 16, 17

VerifyMode = IntEnum("VerifyMode", "CERT_NONE CERT_OPTIONAL CERT_REQUIRED", start=0)
CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = VerifyMode
TLSVersion = IntEnum("TLSVersion", "MINIMUM_SUPPORTED SSLv3 TLSv1 TLSv1_1 TLSv1_2 TLSv1_3 MAXIMUM_SUPPORTED")
Purpose = IntEnum("Purpose", "SERVER_AUTH CLIENT_AUTH")


class SSLError(OSError): ...


class SSLCertVerificationError(SSLError, ValueError): ...


class SSLEOFError(SSLError): ...


class SSLSyscallError(SSLError): ...


class SSLWantReadError(SSLError): ...


class SSLWantWriteError(SSLError): ...


class SSLZeroReturnError(SSLError): ...


class SSLSocket: ...


class SSLObject: ...


class MemoryBIO: ...


CertificateError = SSLCertVerificationError


class SSLContext:
    options = verify_flags = 0
    verify_mode, check_hostname, post_handshake_auth = CERT_REQUIRED, True, None
    minimum_version, maximum_version = TLSVersion.TLSv1_2, TLSVersion.MAXIMUM_SUPPORTED

    def __init__(self, protocol: int = PROTOCOL_TLS_CLIENT) -> None:
        self.protocol = protocol

    def load_verify_locations(self, *arguments: Any, **options: Any) -> None:
        pass

    load_default_certs = set_default_verify_paths = set_alpn_protocols = set_ciphers = load_verify_locations

    def wrap_socket(self, *arguments: Any, **options: Any) -> NoReturn:
        raise SSLError("A plugin has no sockets and no client certificates. It can only send HTTP requests.")

    wrap_bio = load_cert_chain = wrap_socket


def create_default_context(*arguments: Any, **options: Any) -> SSLContext:
    return SSLContext()


_create_default_https_context = _create_unverified_context = _create_stdlib_context = create_default_context


def __getattr__(name: str) -> int:
    if name.startswith(("OP_", "VERIFY_")):
        return 0
    raise AttributeError(f"A plugin's `ssl` has no `{name}`: the host makes its connections.")
