"""The live service: it takes each request in, and learns from labels, with no Kafka."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from threading import Event, Lock
from typing import Any

import numpy as np

from streamens.config.duration import seconds
from streamens.config.schema import Config
from streamens.config.serve import ServeSettings
from streamens.errors import StreamensError
from streamens.run import logs
from streamens.run.backoff import Backoff
from streamens.run.checkpoints import WORK_PER_SAVE
from streamens.run.rule_files import RuleFiles
from streamens.run.serve import scoring
from streamens.run.serve.errors import RequestError
from streamens.run.serve.log import UnwrittenError
from streamens.run.serve.models import Models, Served
from streamens.run.serve.recorder import Answer, Recorder
from streamens.run.serve.source import LOOK_SECONDS, Condition, ModelSource
from streamens.state.folder import CheckpointFolder
from streamens.stream.parsing.columns import DictColumns
from streamens_connectors.records import Record

SAVE_SECONDS = 30  # a recovery repeats about so much of the log
SURVEY_SECONDS = 2
SETTLED_RECORDS = 1000  # until then a field's kind is a guess, and no value is refused on its account


class LiveSource(ModelSource):
    """Requests come on any thread. Whoever takes both locks takes `_saving` first."""

    mode = "live"

    def __init__(self, folder: Path, config: Config | None, settings: ServeSettings) -> None:
        self._folder, self._config = CheckpointFolder(folder), config
        self._keep_seconds = seconds(settings.keep_every, "keep_every")
        self._saving, self._lock, self._backoff = Lock(), Lock(), Backoff()
        self._trouble: str | None = None  # while it is set, the engine may be ahead of the log
        self._unwritten: str | None = None
        self._survey_at = 0.0
        try:
            super().__init__(self._open(RuleFiles(config) if config else None), settings)
        except BaseException:
            self._folder.close()
            raise
        self.loads["loaded"] += 1

    def _open(self, rule_files: RuleFiles | None) -> Models:
        self._recorder = recorder = Recorder(self._folder, self._config)
        config, self._saved_rows, self._save_at = recorder.engine.config, recorder.rows, 0.0
        models = Models(
            config, None, [Served(recorder.engine, SETTLED_RECORDS)], rule_files or RuleFiles(config)
        )
        recorder.follow_rules(models.rule_files.latest())
        return models

    def score(self, given: Any) -> list[Answer]:
        """Each of these is all or none, and returns once its events are on disk."""
        return self._take(scoring.each_of(given, self._record), isinstance(given, list))

    def label(self, given: Any) -> int:
        return len(self._take(scoring.each_of(given, self._label), isinstance(given, list)))

    def erase(self, given: Any) -> int:
        """Gives how many records were found."""
        events = scoring.each_of(given, lambda each, _: self._marked(self._flat(each), "erasure"))
        if not events:
            return 0
        with self._saving, self._lock:
            erasures = self._recorder.engine.intake.erasures(self._screened(events, isinstance(given, list)))
            with self._guarded():
                done = self._recorder.erase(list(erasures.values()))
        for each in done:
            logs.info("erased", field=each.field, records=each.records)
        return sum(each.records for each in done)

    def _record(self, given: Any, index: int) -> Record:
        config, record = self.models.config, scoring.check(self.models, given, index).record
        self._require(record, config.id, "by which a retry and a label are known")
        self._require(record, config.time, "by which windows and labels age")
        return record if config.event in record else self._marked(record, "record")

    def _label(self, given: Any, _: int) -> Record:
        config, event, cells = self.models.config, self._flat(given), self.models.cells
        self._require(event, config.id, "by which its record is found")
        kind, label, feedback = (
            cells.text(event.get(name or ""))
            for name in (config.event, config.label, config.anomaly.feedback)
        )
        if (kind := (kind or "").lower()) == "erasure":
            raise RequestError("an erasure goes to /v1/erasures", config.event)
        if kind not in ("feedback", "withdrawal"):
            kind = "feedback" if feedback and not label else "label"
        return self._marked(event, kind)

    def _flat(self, given: Any) -> Record:
        return scoring.flat(self.models, given)

    def _marked(self, event: Record, kind: str) -> Record:
        return event | {str(self.models.config.event): kind}

    def _require(self, event: Record, field: str | None, use: str) -> None:
        if field is not None and self.models.cells.text(event.get(field)) is None:
            raise RequestError(f"no value in {field!r}, {use}", field)

    def _screened(self, events: list[Record], is_list: bool) -> DictColumns:
        engine = self._recorder.engine
        columns = DictColumns(events, engine.intake.cells)
        for index, cause in engine.intake.screen(columns, np.arange(len(events))).rejections:
            error = scoring.rejected(engine.config, cause)
            error.index = index if is_list else None
            raise error
        return columns

    def _take(self, events: list[Record], is_list: bool) -> list[Answer]:
        with self._lock:
            self._screened(events, is_list)
            with self._guarded():
                answers, lines = self._recorder.take(events), self._recorder.log.events
        with self._guarded():
            lines.sync()
        self._unwritten = None
        return answers

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """After any failure but a refused write, the models are read again from the folder."""
        if self._trouble:
            raise RequestError(self._trouble, status=HTTPStatus.SERVICE_UNAVAILABLE)
        try:
            yield
        except UnwrittenError as error:
            if not self._unwritten:
                logs.warn("log_failed", cause=str(error))
            self._unwritten = str(error)
            raise RequestError(
                f"cannot write the log: {error}", status=HTTPStatus.SERVICE_UNAVAILABLE
            ) from None
        except Exception as error:
            self._trouble = trouble = f"recovering from {type(error).__name__}: {error}"
            logs.warn("interrupted", cause=trouble)
            raise RequestError(trouble, status=HTTPStatus.SERVICE_UNAVAILABLE) from None

    def why_unready(self) -> str | None:
        return self._trouble

    def run(self, stopping: Event) -> None:
        while not stopping.wait(LOOK_SECONDS):
            if self._trouble:
                self._reopen()
            elif time.monotonic() >= self._save_at:
                self._save()
        self._save()

    def close(self) -> None:
        with self._saving, self._lock:
            self._trouble = "the service is stopping"
            self._recorder.close()
            self._folder.close()

    def _reopen(self) -> None:
        if not self._backoff.is_due:
            return
        try:
            with self._saving, self._lock:
                self._recorder.close()
                self.models, self._trouble = self._open(self.models.rule_files), None
        except (StreamensError, OSError) as error:
            self.loads["failed"] += 1
            if self._backoff.fail():
                logs.warn("load_failed", cause=str(error))
        else:
            self.loads["loaded"] += 1
            self._backoff.succeed()

    def _save(self) -> None:
        """Requests wait while the state is copied, and for all of it only when the checkpoint is kept."""
        began, recorder = time.monotonic(), self._recorder
        if recorder.rows == self._saved_rows:
            return
        try:
            with self._saving:
                with self._lock, self._guarded():
                    rows, save = recorder.rows, None
                    if time.time() >= recorder.kept_at() + self._keep_seconds:
                        recorder.begin_log()
                    else:
                        save = recorder.prepare_save()
                if save:
                    save()
            self._saved_rows = rows
        except (StreamensError, OSError, RequestError) as error:  # the log still has every event
            logs.warn("save_failed", cause=str(error))
        apart = max(min(SAVE_SECONDS, self._keep_seconds), WORK_PER_SAVE * (time.monotonic() - began))
        self._save_at = time.monotonic() + apart

    def _follow_rules(self) -> None:
        book = self.models.rule_files.latest()
        with suppress(RequestError), self._lock, self._guarded():
            if book is not self._recorder.engine.rulebook():
                self._recorder.follow_rules(book)

    def _survey(self) -> dict[int, Condition]:
        if time.monotonic() < self._survey_at or self._trouble:
            return self.conditions
        with self._lock:
            status = self._recorder.engine.status()
            self.models.route({})[1].note_fields(status)
        self._survey_at = time.monotonic() + SURVEY_SECONDS
        return {0: Condition(status.broken_fields, status.warnings, status.label_outcomes)}
