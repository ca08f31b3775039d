"""Passwords and tokens, which a setting names but never holds, and which no redirect may carry off."""

import os
from pathlib import Path
from urllib.request import HTTPRedirectHandler

from streamens.errors import ConfigError


def read_secret(key: str, variable: str | None, file: str | None) -> str | None:
    # No message repeats the setting's value: it may be the password, put in the wrong key.
    if variable is not None:
        if not os.environ.get(variable):
            raise ConfigError(f"{key}_env: the environment variable that it names is unset or empty")
        return os.environ[variable]
    if file is None:
        return None
    try:
        secret = Path(file).read_text(encoding="utf-8").rstrip("\r\n")
    except OSError as error:
        raise ConfigError(f"{key}_file: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{key}_file: the file is not UTF-8 text") from None
    if not secret:
        raise ConfigError(f"{key}_file: the file is empty")
    return secret


class NoRedirects(HTTPRedirectHandler):
    """urllib would hand the credentials to the new host, and drop the body."""

    def redirect_request(self, *arguments: object) -> None:
        return None
