"""From the names on a command line to a source."""

from collections.abc import Sequence

from streamens.config.kafka import TOPIC_PREFIX
from streamens.config.prometheus import PROMETHEUS_PREFIX
from streamens.config.schema import Config
from streamens.errors import InputError
from streamens.run.sources.files import FileSource
from streamens.run.sources.river import PREFIX, RiverSource
from streamens.run.sources.source import FirstRows, Source
from streamens.run.sources.time_order import InTimeOrder


def open_source(names: Sequence[str], config: Config, limit: int | None = None) -> tuple[Source, Config]:
    """Files or `-`, `river:NAME`, `kafka:CONFIG` or `prometheus:URL`; and the configuration that suits."""
    source: Source
    if any(name.startswith(TOPIC_PREFIX) for name in names):
        if len(names) > 1:
            raise InputError("a kafka: source is a stream of its own, and cannot be joined with another")
        from streamens.run.kafka.topic_source import TopicSource  # slow to import

        source = topic = TopicSource(names[0].removeprefix(TOPIC_PREFIX), config)
        config = topic.config
    elif any(name.startswith(PROMETHEUS_PREFIX) for name in names):
        if len(names) > 1:
            raise InputError("a prometheus: source is a stream of its own, and cannot be joined with another")
        from streamens.run.prometheus.source import PrometheusSource, reading  # slow to import

        config = reading(names[0].removeprefix(PROMETHEUS_PREFIX), config)
        source = PrometheusSource(config)
    elif not any(name.startswith(PREFIX) for name in names):
        source = files = FileSource(names, config)
        config = files.config
        if config.time is not None:
            source = InTimeOrder(files, names, config)
    elif len(names) > 1:
        raise InputError("a river: source is a stream of its own, and cannot be joined with another")
    else:
        source = river = RiverSource(names[0], config, limit)
        config = river.config
    return (source if limit is None else FirstRows(source, limit)), config
