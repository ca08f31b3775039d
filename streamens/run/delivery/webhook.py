"""A URL that gets each event, one to a request."""

from collections.abc import Sequence
from html import escape

from streamens.config.access import url_fault
from streamens.config.notify import NotifySettings
from streamens.errors import ConfigError
from streamens.run.delivery.endpoint import Endpoint
from streamens.run.delivery.events import Event, summary_of
from streamens.run.delivery.receiver import Notice
from streamens.run.secrets import read_secret


class Webhook:
    batch_size = 1
    forgets = is_behind = False

    def __init__(self, settings: NotifySettings, pipeline: str) -> None:
        self._settings, self._pipeline = settings, pipeline
        self.endpoints = [Endpoint("webhook", self._url, settings)]

    def send(self, notices: Sequence[Notice], latest: Sequence[Event | None]) -> None:
        for notice in notices:
            status = "resolved" if notice.event["event"] == "closed" else "firing"
            # Slack refuses a body with no `text`, and reads `<!channel>` in one as markup.
            words = f"[{status}] {summary_of(notice.event, self._pipeline)} {notice.event.get('url', '')}"
            body = {"status": status, "pipeline": self._pipeline, "text": escape(words.strip(), quote=False)}
            self.endpoints[0].post(body | notice.event)

    def check(self, endpoint: Endpoint) -> str:
        endpoint.reach()
        return "its server answers; whether it takes events cannot be tried without sending one"

    def _url(self) -> str:
        settings = self._settings
        url = read_secret("notify.webhook", settings.webhook_env, settings.webhook_file) or settings.webhook
        assert url is not None
        if fault := url_fault(url):
            key = "webhook_file" if settings.webhook_env is None else "webhook_env"
            raise ConfigError(f"notify.{key}: the URL {fault}")
        return url
