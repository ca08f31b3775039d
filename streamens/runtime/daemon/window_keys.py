"""Noticing a window whose key is spread over partitions, so that each partition sees only part of it."""

from streamens.config.schema import Config
from streamens.records.cells import Cells
from streamens.records.events import column
from streamens.records.reading import named_fields
from streamens.runtime.daemon import logs
from streamens_connectors.kafka.interface import Messages
from streamens_connectors.messages import decode

# One record can match its key by chance, as when the first id and the first account are both 1.
SAMPLE = 200


class WindowKeys:
    """Kafka does not say what a topic is keyed by, so this compares the first keys with their fields."""

    def __init__(self, config: Config) -> None:
        self._spellings = named_fields(config)
        self._cells = Cells(config.fields)
        self._unrefuted = {
            name: (window.per,) if isinstance(window.per, str) else window.per
            for name, window in config.windows.items()
        }
        self._to_see = SAMPLE

    def check(self, messages: Messages) -> None:
        if not self._unrefuted or not (count := min(self._to_see, len(messages.values))):
            return
        self._to_see -= count
        table, rows, _ = decode(messages.values[:count], range(count), self._spellings)
        keys = [self._cells.key((messages.keys[row] or b"").decode(errors="replace")) for row in rows]
        for name, fields in list(self._unrefuted.items()):
            # A window over several fields is whole if any one of them is the message's key.
            values = [self._cells.keys(column(table, field)).to_pylist() for field in fields]
            if not fields or any(
                key not in own for key, *own in zip(keys, *values, strict=True) if None not in own
            ):
                del self._unrefuted[name]
                logs.warn(
                    "window_may_undercount",
                    window=name,
                    per=fields,
                    cause="the input's messages are not keyed by this, and a partition counts only its own",
                )
