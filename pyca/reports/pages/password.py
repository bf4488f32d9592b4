"""The dashboard's password, and HTTP Basic."""

import base64
import hmac
import os
from contextlib import suppress
from pathlib import Path

from pyca.errors import ConfigError
from pyca.files import decode

VARIABLE = "PYCA_DASHBOARD_PASSWORD"
FILE_VARIABLE = f"{VARIABLE}_FILE"


def password_from_environment() -> str | None:
    password, path = os.environ.get(VARIABLE), os.environ.get(FILE_VARIABLE)
    if password and path:
        raise ConfigError(f"{VARIABLE} and {FILE_VARIABLE} are both set", fix="unset one")
    if not path:
        return password or None
    try:
        lines = decode(Path(path).read_bytes()).text.strip().splitlines()
    except OSError as error:
        raise ConfigError(f"{path}: cannot read the dashboard's password: {error.strerror}") from None
    if len(lines) != 1:
        raise ConfigError(f"{path} must hold the dashboard's password, on one line")
    return lines[0]


def is_right(authorization: str, password: str) -> bool:
    """Under any user name."""
    scheme, _, token = authorization.strip().partition(" ")
    try:
        offered = base64.b64decode(token.strip(), validate=True).partition(b":")[2]
    except ValueError:
        return False
    spellings = [password.encode(errors="surrogateescape")]
    with suppress(UnicodeEncodeError):
        spellings.append(password.encode("latin-1"))  # as requests and older browsers send it
    return scheme.lower() == "basic" and any(hmac.compare_digest(offered, each) for each in spellings)
