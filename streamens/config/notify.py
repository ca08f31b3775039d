"""Settings for where incidents are sent."""

from typing import Annotated

from msgspec import Meta

from streamens.config.access import Access, base_url_fault, given, url_fault


class NotifySettings(Access, frozen=True):
    """Where `streamens watch` and `streamens notify` send incidents: to Alertmanager, or to one webhook."""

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
    metrics_port: Annotated[
        Annotated[int, Meta(ge=0, le=65535)] | None,
        Meta(description="The port where `streamens notify` serves its metrics, on `metrics.host`."),
    ] = None

    def __post_init__(self) -> None:
        if given(self.alertmanager or None, self.webhook, self.webhook_env, self.webhook_file) != 1:
            raise ValueError("set one of alertmanager, webhook, webhook_env and webhook_file")
        super().__post_init__()
        for url in self.alertmanager:
            if fault := base_url_fault(url):
                raise ValueError(f"alertmanager: each URL {fault}")
        if self.webhook is not None and (fault := url_fault(self.webhook)):
            raise ValueError(f"webhook: the URL {fault}")
