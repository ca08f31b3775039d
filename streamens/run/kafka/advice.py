"""Warnings about a configuration that runs, but not as its author would expect."""

from streamens.config.schema import Config
from streamens.engine import Engine
from streamens.errors import ConfigError
from streamens.outcome import Status
from streamens.run import logs
from streamens.run.kafka.codecs import decoder_for
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import column
from streamens_connectors.batch import Batch
from streamens_connectors.kafka.interface import Messages
from streamens_connectors.schemas.decoder import MAGIC

# A topic has no header, and does not say what it is keyed by, so its first messages must tell.
SAMPLE = 1000
MOST_MODEL_WARNINGS = 100


class Advice:
    """Gives each warning once."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._cells = Cells(config.fields)
        self._window_keys = {
            name: (window.per,) if isinstance(window.per, str) else window.per
            for name, window in config.windows.items()
        }
        self._to_see = SAMPLE
        self._fields: set[str] = set()
        self._given: set[str] = set()

    def look_at(self, messages: Messages, partitions: int) -> None:
        if not (count := min(self._to_see, len(messages.values))):
            return
        self._to_see -= count
        for events in decoder_for(self._config).decode(messages.values[:count], 0).batches:
            self._fields.update(events.table.column_names)
            # A key in a schema's encoding, or in an envelope, cannot be compared with a field.
            is_plain = not any(key and key.startswith((MAGIC, b"{")) for key in messages.keys[:count])
            if partitions > 1 and is_plain:
                self._check_window_keys(events, messages)
        if not self._to_see:
            self._check_fields()

    def pass_on(self, partition: int, status: Status) -> None:
        for warning in status.warnings:
            if warning not in self._given and len(self._given) < MOST_MODEL_WARNINGS:
                self._given.add(warning)
                logs.warn("model_warning", partition=partition, cause=warning)

    def _check_window_keys(self, events: Batch, messages: Messages) -> None:
        keys = [self._cells.key((messages.keys[row] or b"").decode(errors="replace")) for row in events.rows]
        for name, fields in list(self._window_keys.items()):
            values = [self._cells.keys(column(events.table, field)).to_pylist() for field in fields]
            # A window over several fields is whole if any one of them is the message's key.
            if any(key not in own for key, *own in zip(keys, *values, strict=True) if None not in own):
                del self._window_keys[name]
                cause = "the input's messages are not keyed by this, and a partition counts only its own"
                logs.warn("window_may_undercount", window=name, per=fields, cause=cause)

    def _check_fields(self) -> None:
        config = self._config
        may_come_later = filter(None, (config.label, config.event, config.anomaly.feedback))
        try:
            Engine(config).check_fields(sorted({*self._fields, *may_come_later}))
        except ConfigError as error:
            logs.warn("field_not_seen", messages=SAMPLE, cause=str(error))
        self._fields.clear()
