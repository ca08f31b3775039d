"""From a request's body to its results."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import msgspec

from streamens.config.schema import Config
from streamens.errors import InputError
from streamens.run.serve.errors import MOST_RECORDS, RequestError
from streamens.run.serve.models import Models, Served
from streamens_connectors.batch import Rejection
from streamens_connectors.limits import MAX_DEPTH, MAX_FIELDS, MAX_NAME_LENGTH
from streamens_connectors.records import Record, flat_record, spelt_record

MOST_IN_BATCH = 64  # more would save little, and keep others waiting

Result = dict[str, Any]
Read = TypeVar("Read")


class Checked(NamedTuple):
    record: Record
    served: Served
    added: Result  # the fields that the service gives its result


def decode(body: bytes) -> Any:
    try:
        return msgspec.json.decode(body)
    except RecursionError:
        raise RequestError(f"nested deeper than the limit of {MAX_DEPTH}") from None
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise RequestError(f"the body is not JSON: {error}", status=HTTPStatus.BAD_REQUEST) from None


def flat(models: Models, given: Any) -> Record:
    if not isinstance(given, dict):
        raise RequestError("a record must be a JSON object")
    try:
        return spelt_record(given, models.spellings)
    except InputError as error:
        raise RequestError(str(error), _field_at_fault(given)) from None


def check(models: Models, given: Any, row: int = 0) -> Checked:
    record = flat(models, given)
    partition, served = models.route(record)
    served.check(record, given)
    return Checked(record, served, {"row": row} | ({} if models.key is None else {"partition": partition}))


def score_few(batch: list[Checked]) -> list[Result | RequestError]:
    """Records of one partition, whose lock the caller holds. They do not see each other."""
    engine, watch = batch[0].served.engine, batch[0].served.watch
    answers: list[Result | RequestError] = []
    for each, result in zip(batch, engine.score_few([each.record for each in batch]), strict=True):
        if isinstance(result, Rejection):
            answers.append(rejected(engine.config, result.cause))
        else:
            answers.append(result | each.added | {"model_version": str(engine.version)})
            watch.waiting.append((each.record, result.get("score")))
    return answers


def batch_size(waiting: list[Checked]) -> int:
    """How many of them to score in one call."""
    cells = list(accumulate(len(each.record) for each in waiting[:MOST_IN_BATCH]))
    return max(bisect_right(cells, MAX_FIELDS), 1)


def each_of(given: Any, read: Callable[[Any, int], Read]) -> list[Read]:
    """Read one object, or each in a list, with its place. A refusal says which of a list it is about."""
    if not isinstance(given, list):
        return [read(given, 0)]
    if len(given) > MOST_RECORDS:
        cause = f"a list of {len(given):,} records is over the limit of {MOST_RECORDS:,}"
        raise RequestError(cause, status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    found, names = [], set[str]()
    for index, each in enumerate(given):
        try:
            found.append(read(each, index))
            names.update(flat_record(each))
            if len(names) > MAX_FIELDS:
                raise RequestError(f"the records have more different fields than the limit of {MAX_FIELDS:,}")
        except RequestError as error:
            error.index = index
            raise
    return found


def score_list(models: Models, given: list[Any]) -> list[Result]:
    """All or none."""
    by_partition: dict[Served, list[Checked]] = defaultdict(list)
    for checked in each_of(given, partial(check, models)):
        by_partition[checked.served].append(checked)

    results: list[Result] = []
    for waiting in by_partition.values():
        while waiting:
            size = batch_size(waiting)
            batch, waiting = waiting[:size], waiting[size:]
            for checked, result in zip(batch, score_in_turn(batch), strict=True):
                if isinstance(result, RequestError):
                    result.index = checked.added["row"]
                    raise result
                results.append(result)
    return sorted(results, key=lambda result: result["row"])


def score_in_turn(batch: list[Checked]) -> list[Result | RequestError]:
    with batch[0].served.lock:
        return score_few(batch)


def rejected(config: Config, cause: str) -> RequestError:
    named = [name for name in config.roles.values() if cause.startswith(repr(name))]
    return RequestError(cause, named[0] if named else None)


def _field_at_fault(given: Record) -> str | None:
    for name, value in given.items():
        try:
            flat_record({name: value})
        except InputError:
            return name[:MAX_NAME_LENGTH]
    return None
