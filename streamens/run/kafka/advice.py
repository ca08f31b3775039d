"""What a worker says of a configuration that runs, but not as its author would expect."""

from collections.abc import Callable, Collection
from difflib import get_close_matches

from streamens.config.schema import Config
from streamens.engine import Engine
from streamens.errors import ConfigError, suggest
from streamens.outcome import Status
from streamens.run import logs
from streamens.run.kafka.codecs import decoder_for
from streamens.run.sources.files import named_fields
from streamens_connectors.kafka.interface import Messages

SAMPLE = 1000  # a topic has no header, so its first messages must tell which fields there are
NEAR = 0.8  # how alike a name and its misspelling are, from 0 to 1
MOST_MODEL_WARNINGS = 100


class Advice:
    """Gives each warning once, and raises ConfigError where a field is surely named wrongly."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._named = [*dict.fromkeys([*named_fields(config), *config.keep])]
        self._labels_come_apart = bool(config.event or (config.kafka and config.kafka.labels))
        self._seen = 0
        self._fields: set[str] = set()
        self._given: set[str] = set()

    def look_at(self, messages: Messages, status: Callable[[], Status]) -> None:
        """`status` is that of the models, which may know a rare field from before."""
        if self._seen >= SAMPLE or not messages.values:
            return
        for events in decoder_for(self._config).decode(messages.values[: SAMPLE - self._seen], 0).batches:
            self._fields.update(events.table.column_names)
            self._seen += len(events.rows)
        is_whole, known, is_new = self._seen >= SAMPLE, self._fields, False
        if self._unseen(known):
            models = status()
            known, is_new = known | {field.name for field in models.fields}, not models.records
        self._refuse_misnamed(known, is_whole, is_new)
        if is_whole:
            self._warn_of_unseen(known)
            self._fields.clear()

    def pass_on(self, partition: int, status: Status) -> None:
        for warning in status.warnings:
            if warning not in self._given and len(self._given) < MOST_MODEL_WARNINGS:
                self._given.add(warning)
                logs.warn("model_warning", partition=partition, cause=warning)

    def _unseen(self, known: Collection[str]) -> list[str]:
        """Less those that are computed from others, or come only with labels."""
        config = self._config
        elsewhere = (config.label, config.anomaly.feedback, config.event) if self._labels_come_apart else ()
        return [
            name
            for name in self._named
            if name not in (*known, *config.computed, *elsewhere)
            and not any(name.startswith(f"{each}.") for each in known)
        ]

    def _refuse_misnamed(self, known: Collection[str], is_whole: bool, is_new: bool) -> None:
        """Either sign is enough for a whole sample. New models need only one message that shows both."""
        config = self._config
        others = [name.casefold() for name in known if name not in self._named]
        has_records = config.event not in known or bool(others)  # labels alone lack most fields
        declared = {*config.fields.category, *config.fields.number, *config.fields.text}
        for name in self._unseen(known):
            is_needed = has_records and name in (config.time, config.id, *config.anomaly.key_fields)
            is_near = bool(get_close_matches(name.casefold(), others, n=1, cutoff=NEAR))
            is_near &= is_needed or name not in declared  # `address2` may only be rarer than `address1`
            if (is_whole and (is_needed or is_near)) or (is_new and is_needed and is_near):
                raise ConfigError(
                    f"the configuration names the field {name!r}, which is in none of the {self._seen:,} "
                    f"messages read. {suggest(name, sorted(known))}"
                )

    def _warn_of_unseen(self, known: Collection[str]) -> None:
        config = self._config
        may_come_later = filter(None, (config.label, config.event, config.anomaly.feedback))
        try:
            Engine(config).check_fields(sorted({*known, *may_come_later}))
        except ConfigError as error:
            logs.warn("field_not_seen", messages=SAMPLE, cause=str(error))
