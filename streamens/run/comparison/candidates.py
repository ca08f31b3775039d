"""Who takes part in a comparison, and the terms that they must share."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from streamens.config.schema import Config
from streamens.engine import Engine
from streamens.errors import ConfigError, suggest
from streamens.evaluation.comparison.measures import OF_NUMBERS, OF_PREDICTIONS, OF_SCORES
from streamens.run.comparison.river import PREFIX, OnlineClassifier, OnlineRegressor
from streamens.run.replay.session import Plan, open_input
from streamens.run.sources.label_columns import LabelsFile
from streamens.run.sources.source import Source

# Every pair is tested, and the correction for 496 pairs already hides all but the obvious.
MOST_CANDIDATES = 32
SHARED_KEYS = {
    "label": "--label",
    "predict.task": "--task",
    "anomaly.truth": "--anomaly-truth",
    "labels.delay": "--delay",
    "labels.truth": "--truth",
    "labels.fraction": "--label-fraction",
    "labels.ask_rate": "--ask-rate",
}


class Candidate(NamedTuple):
    name: str
    config: Config


class Terms(NamedTuple):
    """What holds for every candidate."""

    measure: str  # the one that decides
    # The first candidate's, which gives the size of a chunk and the seed of a generated stream.
    config: Config
    limit: int | None = None
    of_anomalies: bool = False
    labels: LabelsFile | None = None

    @property
    def positive(self) -> str | None:
        """The class whose score is compared, if that is what decides."""
        return self.config.predict.positive if self.measure in OF_SCORES and not self.of_anomalies else None


def agree(
    candidates: Sequence[Candidate], of_anomalies: bool, measure: str | None, limit: int | None
) -> Terms:
    """The terms of a fair comparison, or the reason that there can be none."""
    names = [candidate.name for candidate in candidates]
    if not 2 <= len(names) <= MOST_CANDIDATES:
        raise ConfigError(
            f"a comparison takes 2 to {MOST_CANDIDATES} candidates, not {len(names)}: "
            "name each with --method, --consensus, --config or --seed"
        )
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ConfigError(f"{repeated[0]} is entered twice. To vary only its random draws, repeat --seed.")
    measure = measure and measure.replace("-", "_")
    of_positives = measure in OF_SCORES and not of_anomalies
    for key, flag in (SHARED_KEYS | ({"predict.positive": "--positive"} if of_positives else {})).items():
        values = {candidate.name: attrgetter(key)(candidate.config) for candidate in candidates}
        if len(set(values.values())) > 1:
            found = ", ".join(f"{value!r} in {name}" for name, value in values.items())
            raise ConfigError(
                f"{key} must be the same for every candidate, but is {found}. {flag} sets it for all."
            )
    if of_anomalies and candidates[0].config.anomaly.truth is None:
        raise ConfigError(
            "anomaly scores are compared against the truth: name its field with --anomaly-truth"
        )
    predict = candidates[0].config.predict
    if of_positives and predict.positive is None and not predict.is_regression:
        raise ConfigError(
            f"--measure {measure} ranks a score: name its class with --positive, "
            "or the anomaly truth with --anomaly-truth"
        )
    of_classes = OF_PREDICTIONS if predict.positive is None else OF_PREDICTIONS | OF_SCORES
    of_labels = OF_NUMBERS if predict.is_regression else of_classes
    measures = list(OF_SCORES if of_anomalies else of_labels)
    measure = measure or measures[0]
    if measure not in measures:
        raise ConfigError(f"--measure: no {measure!r} in this comparison. {suggest(measure, measures)}")
    return Terms(measure, candidates[0].config, limit, of_anomalies)


def open_stream(name: str, candidate: Candidate, terms: Terms) -> tuple[Source, Config]:
    """The stream, and the candidate's configuration with only the stage that is being compared."""
    plan = Plan([name], {}, terms.labels, terms.limit)
    source, config = open_input(plan, replace(candidate.config, seed=terms.config.seed))
    anomaly = replace(config.anomaly, enabled=terms.of_anomalies)
    config = replace(config, seed=candidate.config.seed, anomaly=anomaly)
    if config.label is None and not terms.of_anomalies:
        raise ConfigError(
            "name what to compare against: the label (--label), or the anomaly truth (--anomaly-truth)"
        )
    if config.label is not None and terms.of_anomalies:
        fields = replace(config.fields, ignore=(*config.fields.ignore, config.label))
        config = replace(config, label=None, fields=fields)
    return source, config


def is_river(config: Config) -> bool:
    return config.predict.method.startswith(PREFIX)


def make_engine(config: Config) -> Engine:
    if is_river(config):
        kind = OnlineRegressor if config.predict.is_regression else OnlineClassifier
        return Engine(config, lambda settings, seed, _: kind(settings.method, seed))
    return Engine(config)
