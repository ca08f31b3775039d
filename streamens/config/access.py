"""What every table that names an HTTP server has: credentials and TLS."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta

from streamens.config.section import Section


class Access(Section, frozen=True, kw_only=True):
    token_env: Annotated[
        str | None, Meta(description="The environment variable that holds a bearer token.")
    ] = None
    token_file: Annotated[str | None, Meta(description="The file that holds a bearer token.")] = None
    username: Annotated[str | None, Meta(description="The name for basic authentication.")] = None
    password_env: Annotated[
        str | None, Meta(description="The environment variable that holds its password.")
    ] = None
    password_file: Annotated[str | None, Meta(description="The file that holds its password.")] = None
    ca_file: Annotated[
        str | None, Meta(description="The certificates to trust, as PEM, in place of the system's.")
    ] = None
    cert_file: Annotated[str | None, Meta(description="A client certificate to present, as PEM.")] = None
    key_file: Annotated[str | None, Meta(description="Its key, unless `cert_file` holds that too.")] = None

    def __post_init__(self) -> None:
        if given(self.token_env, self.token_file, self.password_env, self.password_file) > 1:
            raise ValueError("set at most one of token_env, token_file, password_env and password_file")
        if given(self.username) != given(self.password_env, self.password_file):
            raise ValueError("set username together with password_env or password_file")
        if ":" in (self.username or ""):
            raise ValueError("username: basic authentication allows no ':' in a name")
        if self.key_file is not None and self.cert_file is None:
            raise ValueError("key_file is the key of a certificate: set cert_file too")


def url_fault(url: str) -> str | None:
    """The end of a sentence that says what is wrong. It does not quote the URL, which may be a secret."""
    if not re.fullmatch(r"[!-~]*", url):
        return "must be ASCII with no spaces: percent-encode the rest"
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            return "must begin with http:// or https:// and a host"
        parts.hostname.encode("idna")
    except ValueError:
        return "must have a valid host and port"
    if "@" in parts.netloc:
        return "must hold no name or password: set username, and password_env or password_file"
    return None


def base_url_fault(url: str) -> str | None:
    """The same, for a URL that paths are added to."""
    return url_fault(url) or ("must have no query or fragment" if re.search("[?#]", url) else None)


def given(*settings: object) -> int:
    return sum(setting is not None for setting in settings)
