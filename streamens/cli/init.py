"""`streamens init`."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from streamens.cli.settings import Settings, Sources, description, takes_settings
from streamens.cli.terminal import as_toml, printable
from streamens.config.loading import read_settings
from streamens.config.schema import Config

if TYPE_CHECKING:
    from streamens.outcome import FieldStatus

WIDTH = 80
MOST_FIELDS_LISTED = 200
# The keys that most people want to know of, by table, each with an example if it has no default.
OFFERED: dict[str, dict[str, Any]] = {
    "": {"label": "outcome", "id": "id", "time": "time", "keep": None, "seed": None},
    "file": {},
    "fields": {"category": None, "ignore": None},
    "labels": {"delay": None, "fraction": None},
    "predict": {"task": None, "method": None, "positive": "fraud", "threshold": 0.5},
    "anomaly": {"enabled": None, "alert_rate": None, "per": "host", "truth": "is_anomaly"},
    "incidents": {"enabled": None, "min_duration": None},
    "clusters": {"count": "auto"},
}


@takes_settings(omit=["--config"])
def init(sources: Sources, settings: Settings) -> None:
    """Print a commented configuration for this data.

    A SOURCE is CSV, JSON Lines, Parquet, ARFF or Avro; -; river:NAME; or kafka:CONFIG.
    """
    config = settings.load()

    from streamens.run.replay.sample import sample

    config, records, fields = sample(sources, config)
    heading = f"streamens configuration, from the first {records:,} records of {sources[0]}."
    lines = [*_comment(heading), "# A key that is commented out shows its default, or an example.", "#"]
    lines += _field_list(fields)
    lines += _keys(_with_time(config, fields))
    lines += _examples(fields)
    lines += _kafka_table(settings.for_sources(sources).path)
    print("\n".join(lines), flush=True)


def _with_time(config: Config, fields: Sequence["FieldStatus"]) -> Config:
    """The first time takes that role, unless a flag has filled it."""
    found = next((field.name for field in fields if field.kind == "time" and not field.unreadable), None)
    return msgspec.structs.replace(config, time=config.time or found)


def _field_list(fields: Sequence["FieldStatus"]) -> Iterator[str]:
    yield "# How each field is read:"
    listed = fields[:MOST_FIELDS_LISTED]
    width = min(max((len(field.name) for field in listed), default=0), 30)
    for field in listed:
        yield printable(f"#   {field.name:{width}}  {field.kind}")
        yield from _comment(field.note, indent=width + 7)
    if len(fields) > len(listed):
        yield f"#   and {len(fields) - len(listed):,} more"


def _keys(config: Config) -> Iterator[str]:
    chosen, defaults = msgspec.to_builtins(config), msgspec.to_builtins(Config())
    for table, offered in OFFERED.items():
        values, usual = (chosen[table], defaults[table]) if table else (chosen, defaults)
        keys = [key for key, value in values.items() if key in offered or value != usual[key]]
        keys = [key for key in keys if not isinstance(values[key], dict)]
        if table and keys:
            yield from ("", f"[{table}]")
        for key in keys:
            if not table or key != keys[0]:
                yield ""
            yield from _comment(description(f"{table}.{key}".lstrip(".")))
            if values[key] != usual[key]:
                yield f"{key} = {as_toml(values[key])}"
            else:
                yield f"# {key} = {as_toml(offered[key] if values[key] is None else values[key])}"


def _examples(fields: Sequence["FieldStatus"]) -> Iterator[str]:
    plain = [field for field in fields if re.fullmatch(r"[A-Za-z_]\w*", field.name, re.ASCII)]
    number = next((field.name for field in plain if field.kind == "number"), "amount")
    category = next((field.name for field in plain if field.kind == "category"), "customer")
    yield f"""
# A rule of your own votes beside the detectors, and the summary shows what its vote is worth.
# [rules.large]
# when = "{number} > 5000"

# A sliding window adds a field, which rules and models can use.
# [windows.recent]
# aggregate = "count"
# per = "{category}"
# over = 1000
"""


def _kafka_table(path: Path | None) -> list[str]:
    if path is None:
        return [
            "# For `streamens run`.",
            "# [kafka]",
            '# brokers = ["localhost:9092"]',
            '# input = "records"',
        ]
    return ["[kafka]", *(f"{key} = {as_toml(value)}" for key, value in read_settings(path)["kafka"].items())]


def _comment(text: str, indent: int = 1) -> list[str]:
    margin = "#" + " " * indent
    return textwrap.wrap(printable(text), WIDTH, initial_indent=margin, subsequent_indent=margin)
