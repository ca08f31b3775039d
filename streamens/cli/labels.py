"""The flags about labels, which several commands take."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamens.cli.settings import Settings
from streamens.errors import ConfigError

if TYPE_CHECKING:
    from streamens.run.sources.label_columns import LabelsFile

LABELS = "Labels"


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=LABELS)


LabelsFlag = Annotated[
    str | None, _option("FILE", "Join labels, such as a table of chargebacks, to the records by id.")
]
LabelsIdFlag = Annotated[str | None, _option("COL", "That file's column for the record's id, if in doubt.")]
LabelsTimeFlag = Annotated[
    str | None, _option("COL", "That file's column for when a label became known, if in doubt.")
]
TruthFlag = Annotated[str | None, _option("COL", "Judge against this field, which is never learnt.")]
FinalAfterFlag = Annotated[
    str | None, _option("AGE", "When a record with no label is surely negative, such as 60d.")
]
VerdictsFlag = Annotated[
    str | None, _option("TIME", "Give each reviewed record its true label this much later, such as 4h.")
]


def labels_file(path: str | None, id_column: str | None, time_column: str | None) -> "LabelsFile | None":
    from streamens.run.sources.label_columns import LabelsFile

    if path is None and (id_column or time_column):
        raise ConfigError("--labels-id and --labels-time name the columns of a file, so give --labels FILE")
    return None if path is None else LabelsFile(path, id_column, time_column)


def with_default_label(settings: Settings, labels: "LabelsFile | None") -> Settings:
    """A file that just lists the positives needs no name for the label, or for the class."""
    from streamens.run.sources.label_columns import REPORTED

    if labels is None or settings.path is not None or "--label" in settings.given:
        return settings
    return settings._replace(given={"--label": REPORTED, "--positive": REPORTED} | settings.given)
