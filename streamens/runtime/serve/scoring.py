"""From a request's body to its results."""

from collections import defaultdict
from http import HTTPStatus
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamens.errors import InputError
from streamens.runtime.serve.errors import RequestError
from streamens.runtime.serve.limits import MOST_RECORDS
from streamens.runtime.serve.models import Models, Served
from streamens_connectors.batch import Rejection
from streamens_connectors.limits import MAX_DEPTH, MAX_FIELDS, MAX_NAME_LENGTH
from streamens_connectors.records import Record, flat_record, spelt_record, table_of

Result = dict[str, Any]


class Checked(NamedTuple):
    record: Record
    partition: int
    served: Served


def decode(body: bytes) -> Any:
    try:
        return msgspec.json.decode(body)
    except RecursionError:
        raise RequestError(f"nested deeper than the limit of {MAX_DEPTH}") from None
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise RequestError(f"the body is not JSON: {error}", status=HTTPStatus.BAD_REQUEST) from None


def check(models: Models, given: Any) -> Checked:
    if not isinstance(given, dict):
        raise RequestError("a record must be a JSON object")
    try:
        record = spelt_record(given, models.spellings)
    except InputError as error:
        raise RequestError(str(error), _field_at_fault(given)) from None
    partition, served = models.route(record)
    served.check(record, given)
    return Checked(record, partition, served)


def score_one(models: Models, checked: Checked) -> Result:
    """The caller holds the partition's lock."""
    result = checked.served.engine.score_one(checked.record, 0)
    if isinstance(result, Rejection):
        raise _rejected(models, result.cause)
    return result if models.key is None else result | {"partition": checked.partition}


def score_list(models: Models, given: list[Any]) -> list[Result]:
    """All or none. The records do not see each other."""
    if len(given) > MOST_RECORDS:
        cause = f"a list of {len(given):,} records is over the limit of {MOST_RECORDS:,}"
        raise RequestError(cause, status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    by_partition: dict[tuple[int, Served], dict[int, Record]] = defaultdict(dict)
    names: set[str] = set()
    for index, each in enumerate(given):
        try:
            record, partition, served = check(models, each)
            names.update(record)
            if len(names) > MAX_FIELDS:  # a table has a cell for every record and field
                raise RequestError(f"the records have more different fields than the limit of {MAX_FIELDS:,}")
        except RequestError as error:
            error.index = index
            raise
        by_partition[partition, served][index] = record

    results: list[Result] = []
    for (partition, served), records in by_partition.items():
        table = table_of(list(records.values()))
        with served.lock:
            scored, rejections = served.engine.score(table, np.array(list(records)))
        if rejections:
            raise _rejected(models, rejections[0].cause, rejections[0].row)
        added = {} if models.key is None else {"partition": partition}
        results += [result | added for result in scored.to_pylist()]
    return sorted(results, key=lambda result: result["row"])


def _rejected(models: Models, cause: str, index: int | None = None) -> RequestError:
    named = [name for name in models.config.roles.values() if cause.startswith(repr(name))]
    error = RequestError(cause, named[0] if named else None)
    error.index = index
    return error


def _field_at_fault(given: Record) -> str | None:
    for name, value in given.items():
        try:
            flat_record({name: value})
        except InputError:
            return name[:MAX_NAME_LENGTH]
    return None
