"""Who may join a study: whoever holds its certificate, since whoever connects can run code."""

import json
import os
import tempfile
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from distributed.security import Security

from hpo.errors import InputError

JOIN_FILE = "join.json"


@dataclass(frozen=True)
class Access:
    certificate: str
    key: str = field(repr=False)
    address: str = ""  # the master's, once it listens

    @classmethod
    def new(cls) -> "Access":
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "hpo study")])
        now = datetime.now(UTC)
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - timedelta(days=2))  # nodes' clocks differ
            .not_valid_after(now + timedelta(days=3650))
            .sign(key, hashes.SHA256())
        )
        pem, unencrypted = serialization.Encoding.PEM, serialization.NoEncryption()
        private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, unencrypted)
        return cls(certificate.public_bytes(pem).decode(), private.decode())

    @classmethod
    def read(cls, path: Path) -> "Access":
        try:
            access = cls(**json.loads(path.read_bytes()))
            access.security().get_connection_args("worker")
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"{path} cannot be read as a join file ({error}). While it runs, "
                f"`hpo run --listen HOST:PORT` keeps one in the study folder, as {JOIN_FILE}."
            ) from error
        return access

    def write(self, path: Path) -> None:
        """The file is its owner's alone from the first byte."""
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}")
        with os.fdopen(descriptor, "w") as file:
            json.dump(asdict(self), file, indent=2)
        Path(draft).replace(path)

    def security(self) -> Security:
        return Security(
            require_encryption=True,
            tls_ca_file=self.certificate,
            **{f"tls_{role}_cert": self.certificate for role in ("scheduler", "worker")},
            **{f"tls_{role}_key": self.key for role in ("scheduler", "worker")},
        )
