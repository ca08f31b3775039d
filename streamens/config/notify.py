"""Settings for `streamens notify`."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta

from streamens.config.section import Section


class NotifySettings(Section, frozen=True):
    """Where `streamens notify` sends incidents: to Alertmanager, or to one webhook."""

    alertmanager: Annotated[
        tuple[str, ...],
        Meta(description="The URL of each Alertmanager in the cluster, such as `http://localhost:9093`."),
    ] = ()
    webhook: Annotated[str | None, Meta(description="A URL to post each event to, if it is no secret.")] = (
        None
    )
    webhook_env: Annotated[str | None, Meta(description="The environment variable that holds that URL.")] = (
        None
    )
    webhook_file: Annotated[str | None, Meta(description="The file that holds that URL.")] = None
    token_env: Annotated[
        str | None, Meta(description="The environment variable that holds a bearer token.")
    ] = None
    token_file: Annotated[str | None, Meta(description="The file that holds a bearer token.")] = None
    username: Annotated[str | None, Meta(description="The name for basic authentication.")] = None
    password_env: Annotated[
        str | None, Meta(description="The environment variable that holds its password.")
    ] = None
    password_file: Annotated[str | None, Meta(description="The file that holds its password.")] = None

    def __post_init__(self) -> None:
        if _given(self.alertmanager or None, self.webhook, self.webhook_env, self.webhook_file) != 1:
            raise ValueError("set one of alertmanager, webhook, webhook_env and webhook_file")
        if _given(self.token_env, self.token_file, self.password_env, self.password_file) > 1:
            raise ValueError("set at most one of token_env, token_file, password_env and password_file")
        if _given(self.username) != _given(self.password_env, self.password_file):
            raise ValueError("set username together with password_env or password_file")
        if ":" in (self.username or ""):
            raise ValueError("username: basic authentication allows no ':' in a name")
        for url in self.alertmanager:
            if fault := url_fault(url) or (re.search("[?#]", url) and "must have no query or fragment"):
                raise ValueError(f"alertmanager: each URL {fault}")
        if self.webhook is not None and (fault := url_fault(self.webhook)):
            raise ValueError(f"webhook: the URL {fault}")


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


def _given(*settings: object) -> int:
    return sum(setting is not None for setting in settings)
