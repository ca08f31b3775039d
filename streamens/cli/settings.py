"""The flags that override the configuration, declared once for every command."""

import functools
import inspect
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args, get_type_hints

import typer

from streamens.config.kafka import TOPIC_PREFIX
from streamens.config.loading import load_config
from streamens.config.prometheus import PROMETHEUS_PREFIX
from streamens.config.schema import Config
from streamens.errors import ConfigError

PREDICTION, ANOMALIES, FIELDS, FILES = "Prediction", "Anomalies", "Fields", "Reading files"
CLUSTERS, PROMETHEUS = "Clusters", "Reading Prometheus"


class Flag(NamedTuple):
    key: str  # in the configuration, whose description is the flag's help
    kind: Any = str  # a bool flag that begins with --no- sets its key to false
    metavar: str | None = None
    group: str | None = None
    help: str | None = None  # where the key's own description would mislead, or is too long


FLAGS = {
    # The common case: these must fit the first screen of --help, a line each.
    "--label": Flag("label", str, "COL", help="The field to predict, if any."),
    "--task": Flag("predict.task", str, "NAME", help="classification (the default) or regression."),
    "--positive": Flag("predict.positive", str, "CLASS", help="The class that matters, such as fraud."),
    "--delay": Flag("labels.delay", str, "N", help="Learn labels N records (or 2h, 1d) late."),
    "--anomaly-truth": Flag("anomaly.truth", str, "COL", help="A 0/1 field to judge the alerts against."),
    "--no-anomaly": Flag("anomaly.enabled", bool, help="Do not score records for anomaly."),
    "--method": Flag("predict.method", str, "NAME", PREDICTION),
    "--member": Flag("predict.members", list[str], "NAME", PREDICTION),
    "--warm-start": Flag("predict.warm_start", list[str], "CHECKPOINT", PREDICTION),
    "--predictions": Flag("predict.predictions", list[str], "COL", PREDICTION),
    "--cluster-ids": Flag("predict.cluster_ids", list[str], "COL", PREDICTION),
    "--label-fraction": Flag("labels.fraction", float, "F", PREDICTION),
    "--ask-rate": Flag("labels.ask_rate", float, "F", PREDICTION),
    "--share": Flag("labels.share", bool, None, PREDICTION),
    "--threshold": Flag("predict.threshold", float, "P", PREDICTION),
    "--review-rate": Flag("predict.review_rate", str, "F|N/TIME", PREDICTION),
    "--amount": Flag("predict.amount", str, "COL", PREDICTION),
    "--case-by": Flag("predict.case_by", str, "COL", PREDICTION),
    "--explain": Flag("predict.explain", bool, None, PREDICTION),
    "--class-weight": Flag("predict.class_weight", str, "NAME", PREDICTION),
    "--seed": Flag("seed", int, "N", PREDICTION),
    "--alert-rate": Flag("anomaly.alert_rate", float, "F", ANOMALIES),
    "--anomaly-feedback": Flag("anomaly.feedback", str, "COL", ANOMALIES),
    "--per": Flag("anomaly.per", list[str], "COL", ANOMALIES),
    "--bands": Flag("anomaly.bands", bool, None, ANOMALIES),
    "--horizon": Flag("anomaly.horizon", int, "N", ANOMALIES),
    "--votes": Flag("anomaly.votes", bool, None, ANOMALIES),
    "--consensus": Flag("anomaly.consensus", str, "NAME", ANOMALIES),
    "--false-pages": Flag("incidents.false_pages", float, "N", ANOMALIES),
    "--apart": Flag("incidents.apart", list[str], "LABEL", ANOMALIES),
    "--min-duration": Flag(
        "incidents.min_duration",
        str,
        "N",
        ANOMALIES,
        "Open an incident only once a fault has lasted N records (or 10m, 2h).",
    ),
    "--clusters": Flag("clusters.count", str, "K|auto", CLUSTERS),
    "--cluster-method": Flag("clusters.method", str, "NAME", CLUSTERS),
    "--id": Flag("id", str, "COL", FIELDS),
    "--time": Flag("time", str, "COL", FIELDS),
    "--event": Flag("event", str, "COL", FIELDS),
    "--keep": Flag("keep", list[str], "COL", FIELDS),
    "--model-version": Flag("model_version", bool, None, FIELDS),
    "--category": Flag("fields.category", list[str], "COL", FIELDS),
    "--text": Flag("fields.text", list[str], "COL", FIELDS),
    "--number": Flag("fields.number", list[str], "COL", FIELDS),
    "--ignore": Flag("fields.ignore", list[str], "COL", FIELDS),
    "--missing": Flag("fields.missing", list[str], "TEXT", FIELDS),
    "--time-format": Flag("fields.time_format", str, "CODES", FIELDS),
    "--format": Flag("file.format", str, "NAME", FILES, "csv, jsonl, parquet, arff or avro."),
    "--encoding": Flag("file.encoding", str, "NAME", FILES),
    "--delimiter": Flag("file.delimiter", str, "CHAR", FILES),
    "--decimal": Flag("file.decimal", str, "CHAR", FILES),
    "--skip-lines": Flag("file.skip_lines", int, "N", FILES),
    "--header": Flag("file.header", bool, None, FILES, "The first row names the columns."),
    "--no-header": Flag("file.header", bool, None, FILES, "The columns are c1, c2 and so on."),
    "--query": Flag(
        "prometheus.queries",
        list[str],
        "PROMQL",
        PROMETHEUS,
        "A selector, or NAME=EXPRESSION. Repeatable. By default, a set is chosen.",
    ),
    "--step": Flag("prometheus.step", str, "TIME", PROMETHEUS, "The time between values; 1m by default."),
    "--since": Flag("prometheus.since", str, "TIME", PROMETHEUS, "Begin so long ago, or at a date; 14d."),
    "--until": Flag("prometheus.until", str, "TIME", PROMETHEUS, "End so long ago, or at a date."),
}

Sources = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE",
        hidden=True,  # each command's own help has room to say what it is
    ),
]
ConfigFlag = Annotated[Path, typer.Option("--config", "-c", metavar="FILE", help="The TOML file of `run`.")]
NewPartitionsFlag = Annotated[
    int | None,
    typer.Option(min=1, max=10_000, metavar="N", help="Create the input topic, if need be, with so many."),
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]
ReportFlag = Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML page of plots.")]


class Settings(NamedTuple):
    """What the command line said about the configuration."""

    path: Path | None
    given: dict[str, Any]  # values by flag
    reads_prometheus: bool = False

    def load(self, path: Path | None = None, **keys: Any) -> Config:
        """`path` stands in for --config. `keys` are further overrides, nested like the file."""
        overrides: dict[str, Any] = {"prometheus": {}} if self.reads_prometheus else {}
        for flag, value in self.given.items():
            table, _, name = FLAGS[flag].key.rpartition(".")
            (overrides.setdefault(table, {}) if table else overrides)[name] = _setting(flag, value)
        for name, value in keys.items():
            overrides[name] = overrides.get(name, {}) | value if isinstance(value, dict) else value
        try:
            return load_config(path or self.path, overrides)
        except ConfigError as error:
            raise ConfigError(self._blame_flags(str(error), path or self.path)) from None

    def for_sources(self, sources: list[str]) -> "Settings":
        """With no --config, the file that names a topic configures the pipeline too."""
        if self.path is None and sources[0].startswith(TOPIC_PREFIX):
            return self._replace(path=Path(sources[0].removeprefix(TOPIC_PREFIX)))
        return self._replace(reads_prometheus=sources[0].startswith(PROMETHEUS_PREFIX))

    def _blame_flags(self, message: str, path: Path | None) -> str:
        cause = message.removeprefix(f"{path}: ")
        for flag in self.given:
            if cause.startswith(f"{FLAGS[flag].key}:"):
                return flag + cause.removeprefix(FLAGS[flag].key)
        return message


def _setting(flag: str, value: Any) -> Any:
    if flag in ("--delay", "--clusters", "--min-duration") and re.fullmatch(r"-?[0-9]{1,18}", value):
        return int(value)
    if flag == "--per" and len(value) == 1:
        return value[0]
    if flag == "--review-rate":
        with suppress(ValueError):
            return float(value)
    return False if flag.startswith("--no-") else value


def takes_settings(omit: Collection[str] = ()) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command --config and the flags above, but for those flags or groups that it omits.

    The command receives them all as its parameter `settings`.
    """
    flags = {
        flag.removeprefix("--").replace("-", "_"): flag
        for flag in FLAGS
        if flag not in omit and FLAGS[flag].group not in omit
    }
    config_option = typer.Option("--config", "-c", metavar="FILE", help="A TOML file. Flags override it.")
    added = [_parameter(name, FLAGS[flag].kind, _option(flag)) for name, flag in flags.items()]
    if "--config" not in omit:
        added.insert(0, _parameter("config", Path, config_option))

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def gather(**arguments: Any) -> None:
            values = {flag: arguments.pop(name) for name, flag in flags.items()}
            given = {flag: value for flag, value in values.items() if value is not None}
            command(settings=Settings(arguments.pop("config", None), given), **arguments)

        parameters = []
        for own in inspect.signature(command).parameters.values():
            parameters += added if own.name == "settings" else [own.replace(kind=own.KEYWORD_ONLY)]
        gather.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return gather

    return decorate


def description(key: str) -> str:
    """What the configuration says of a dotted key."""
    kind: Any = Config
    for name in key.split("."):
        kind = _hints(_section_of(kind))[name]
    return str(get_args(kind)[-1].description)


def _section_of(kind: Any) -> Any:
    """An optional table is hinted as `Section | None`."""
    return next(iter(get_args(kind)), kind)


@functools.cache
def _hints(section: Any) -> dict[str, Any]:
    return get_type_hints(section, include_extras=True)


def _option(name: str) -> Any:
    flag = FLAGS[name]
    text = flag.help or description(flag.key) + (" Repeatable." if flag.kind == list[str] else "")
    return typer.Option(name, metavar=flag.metavar, help=text.replace("`", ""), rich_help_panel=flag.group)


def _parameter(name: str, kind: Any, option: Any) -> inspect.Parameter:
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
