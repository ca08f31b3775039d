"""Settings for the Prometheus endpoint."""

from typing import Annotated

from msgspec import Meta

from streamens.config.section import Section


class MetricsSettings(Section, frozen=True):
    """Where metrics and health checks are served."""

    host: Annotated[str, Meta(description="The address to listen on.")] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535, description="The port to listen on; 0 takes a free one.")] = (
        9464
    )
