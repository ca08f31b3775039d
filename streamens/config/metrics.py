"""Settings for the Prometheus endpoint."""

from typing import Annotated

from msgspec import Meta

from streamens.config.duration import seconds
from streamens.config.section import Section


class MetricsSettings(Section, frozen=True):
    """Where metrics and health checks are served."""

    host: Annotated[
        str, Meta(min_length=1, description="The address to listen on; `0.0.0.0` is every interface.")
    ] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535, description="The port to listen on; 0 takes a free one.")] = (
        9464
    )
    # The default allows for a first step that has kernels to compile.
    stuck_after: Annotated[
        str, Meta(description="How long one turn of the loop may take before `/healthz` fails.")
    ] = "5m"

    def __post_init__(self) -> None:
        if seconds(self.stuck_after, "stuck_after") < 1:
            raise ValueError("stuck_after must be at least 1s")
