"""The output fields: which there are, and their way out as a table or as a dict."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.config.schema import Config
from streamens.errors import ConfigError

RESERVED = ("partition", "offset")  # added to the results by a partitioned replay, or by the daemon
CONTRIBUTIONS = pa.list_(pa.struct({"field": pa.string(), "size": pa.float64(), "usual": pa.float64()}))
BANDS = pa.list_(
    pa.struct({"field": pa.string()} | dict.fromkeys(("value", "expected", "low", "high"), pa.float64()))
)


class Coded(NamedTuple):
    """A column of few different values."""

    codes: NDArray[np.float64]  # places in `values`, or NaN
    values: list[Any]


# By name: an array, in which NaN is empty; a list; or a `Coded`. There may be more than the schema has.
Fields: TypeAlias = dict[str, NDArray[Any] | list[Any] | Coded]


def output_schema(config: Config) -> pa.Schema:
    fields = [("row", pa.int64())]
    if config.id is not None:
        fields += [("id", pa.string())]
    if config.predicts and config.predict.is_regression:
        fields += [(name, pa.float64()) for name in ("prediction", "lower", "upper")]
    elif config.predicts:
        fields += [("prediction", pa.string()), ("probability", pa.float64())]
        if config.predict.positive is not None:
            fields += [("score", pa.float64())]
        if config.weighs_losses:
            fields += [("expected_loss", pa.float64())]
        if config.decisions:
            fields += [("action", pa.string()), ("decided_by", pa.string())]
        if config.reviews:
            fields += [("review", pa.bool_())]
        if config.predict.case_by is not None:
            fields += [("case", pa.string())]
        if config.labels.ask_rate is not None:
            fields += [("wants_label", pa.bool_())]
    if config.predicts and config.predict.explain:
        fields += [("because", pa.string()), ("contributions", CONTRIBUTIONS)]
    if config.anomaly.enabled:
        fields += [("anomaly_score", pa.float64()), ("alert", pa.bool_()), ("reasons", pa.string())]
    if config.anomaly.enabled and config.anomaly.bands:
        fields += [("bands", BANDS)]
    if config.incidents.enabled:
        fields += [("incident", pa.string())]
    if config.clusters.count:
        fields += [("cluster", pa.int64())]
    if config.model_version:
        fields += [("model_version", pa.string())]
    if taken := [name for name in kept(config) if name in {*dict(fields), *RESERVED}]:
        raise ConfigError(f"keep: the results have a field {taken[0]!r} of their own (--keep)")
    return pa.schema(fields + [(name, pa.string()) for name in kept(config)])


def kept(config: Config) -> list[str]:
    """The input fields to copy. An id field that is called `id` is in the results already."""
    return [name for name in dict.fromkeys(config.keep) if not name == config.id == "id"]


def spread(fields: Fields, is_new: NDArray[np.bool_]) -> Fields:
    """From fields for the new records alone to fields for all. A repeat's are empty, or false."""
    if is_new.all():
        return fields
    places = np.where(is_new, np.cumsum(is_new) - 1, -1)

    def of(column: NDArray[Any] | list[Any] | Coded) -> NDArray[Any] | list[Any] | Coded:
        if isinstance(column, Coded):
            return Coded(np.append(column.codes, np.nan)[places], column.values)
        if isinstance(column, list):
            return [None if at < 0 else column[at] for at in places.tolist()]
        return np.append(column, False if column.dtype == np.bool_ else np.nan)[places]

    return {name: of(column) for name, column in fields.items()}


def as_table(fields: Fields, schema: pa.Schema) -> pa.Table:
    return pa.Table.from_arrays([_as_array(fields[each.name], each.type) for each in schema], schema=schema)


def as_dict(fields: Fields, names: list[str]) -> dict[str, Any]:
    """The one record that the fields hold, or nothing if they hold none."""
    result: dict[str, Any] = {}
    for name in names if len(fields["row"]) else ():
        column = fields[name]
        if isinstance(column, Coded):
            result[name] = None if math.isnan(code := column.codes.item()) else column.values[int(code)]
        else:
            value = column[0] if isinstance(column, list) else column.item()
            result[name] = None if value != value else value
    return result


def as_dicts(fields: Fields, names: list[str]) -> list[dict[str, Any]]:
    columns = (_as_list(fields[name]) for name in names)
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _as_list(column: NDArray[Any] | list[Any] | Coded) -> list[Any]:
    if isinstance(column, Coded):
        return [None if math.isnan(code) else column.values[int(code)] for code in column.codes.tolist()]
    return (
        column if isinstance(column, list) else [None if each != each else each for each in column.tolist()]
    )


def _as_array(column: NDArray[Any] | list[Any] | Coded, kind: pa.DataType) -> pa.Array:
    if isinstance(column, Coded):
        places = pa.array(column.codes, from_pandas=True).cast(pa.int64())
        return pa.array(column.values, kind).take(places)
    return pa.array(column, kind, from_pandas=True)
