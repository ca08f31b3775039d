"""An engine that outlasts its process: each event goes to the log before the engine takes it."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from streamens.config.schema import Config
from streamens.config.stored import importing_settings, stored_config
from streamens.decisions.rules import Rulebook
from streamens.engine import Engine
from streamens.errors import CheckpointError, ConfigError
from streamens.outcome import Erasure
from streamens.run import logs
from streamens.run.kept import Kept
from streamens.run.position import Position
from streamens.run.serve.log import Log, Mark, RulesChange, drop_logs_before, newest_log
from streamens.run.warm_start import read_sources
from streamens.state import checks
from streamens.state.components import Snapshot, restore, restoring, snapshot_of
from streamens.state.envelope import Checkpoint, pack_apart
from streamens.state.folder import CheckpointFolder
from streamens.state.state import State
from streamens.stream.intake import KINDS
from streamens_connectors.records import Record

COMPONENT = "live"
EVENT_FIELD = "(event)"  # tells the log's records from its labels, where the configuration names no field
MOST_ANSWERS = 10_000  # that are kept for retries. The engine knows an older id too, but gives fewer fields

Answer = dict[str, Any]


class Recorder:
    """One thread at a time may use it. After an exception, close it and open another."""

    def __init__(self, folder: CheckpointFolder, config: Config | None) -> None:
        """Go on from what the folder holds. With no `config`, the stored settings apply."""
        self._folder, self._root, self._kept = folder, folder.path.parent, Kept(folder.path.parent)
        self._position, self._mark, self._answers = Position(), Mark(0), dict[str | None, Answer]()
        self._log: Log | None = None
        try:
            self._open(folder.read(), config)
        except BaseException:
            self.close()
            raise

    def _open(self, checkpoint: Checkpoint | None, config: Config | None) -> None:
        if checkpoint is None:
            if newest_log(self._root):
                raise CheckpointError(f"{self._root}: it has a log, and its checkpoint is missing")
            if config is None:
                raise ConfigError(f"{self._root} has no checkpoint yet, so name a CONFIG")
            self.engine = Engine(_for_live(config))
            self.engine.warm_start(read_sources)
            self.begin_log()
            return
        with restoring(str(self._folder.path)):
            self._restore(checkpoint, config)
            if self._mark.number >= (newest := newest_log(self._root)) > 0:
                self._recover()
            engine = self._engine_for(_for_live(config or self.engine.config))
        if self._log:
            self._mark = self._log.synced()
            self._write(*self._snapshots(), self.engine.config)
        elif newest or (self._mark.number and self.rows):  # the versions that came next are spent
            engine.version.fork(f"log {newest}")
            logs.warn("went_back", rows=self.rows, cause="no log goes on from this checkpoint")
        if engine is not self.engine or not self._log:
            self._kept.add_current()
            self.engine = engine
            self.begin_log()
        self._tidy()

    def _engine_for(self, config: Config) -> Engine:
        """The one in hand, or its state under other settings."""
        before, after = (
            msgspec.json.decode(msgspec.json.encode(each)) for each in (self.engine.config, config)
        )
        if not (changed := [key for key, value in after.items() if value != before[key]]):
            return self.engine
        engine = Engine(config)
        engine.restore(deepcopy(self.engine.snapshot()))
        engine.warm_start(read_sources)  # if prediction has been turned on since
        if changed := [key for key in changed if key not in ("event", "model_version")]:
            logs.info("settings_changed", keys=changed)
        return engine

    def _restore(self, checkpoint: Checkpoint, config: Config | None) -> None:
        """Under the stored settings, since the log's answers were given under those."""
        if len(checkpoint.engines) != 1:
            raise CheckpointError(
                f"it holds {len(checkpoint.engines)} partitions, and a live service has one"
            )
        try:
            stored = stored_config(checkpoint.config, {}, "its settings")
        except ConfigError:  # they name an import path
            stored = stored_config(checkpoint.config, importing_settings(config or Config()), "its settings")
        self.engine = Engine(stored)
        self.engine.restore(checkpoint.engines[0])
        own: dict[str, Any] = {"position": self._position, COMPONENT: self}
        restore({name: own[name] for name in own.keys() & checkpoint.run}, checkpoint.run)

    def _recover(self) -> None:
        self._log, engine, first = Log(self._root, self._mark.number), self.engine, self.rows
        changes = deque(self._log.rules.read_from(self._mark.rules, RulesChange))

        def change_rules() -> None:
            while changes and changes[0].row <= self.rows:
                engine.follow_rules(changes.popleft().applied_to(engine.rulebook()))

        for event in self._log.events.read_from(self._mark.events, dict[str, Any]):
            change_rules()
            self._step(event)
        change_rules()
        logs.info("recovered", rows=self.rows, from_log=self.rows - first)

    @property
    def rows(self) -> int:
        return self._position.rows

    @property
    def log(self) -> Log:
        assert self._log
        return self._log

    def take(self, events: list[Record]) -> list[Answer]:
        """Events that the engine will accept. Acknowledge them only after `log.events.sync()`.

        A retry is answered from memory, and is not logged. UnwrittenError leaves all as it was.
        """
        known: dict[str | None, Answer | None] = {}  # the first answers, which this call may push out
        is_logged = []
        for event in events:
            key = self._retry_key(event)
            is_logged.append(key is None or not (key in known or key in self._answers))
            known[key] = self._answers.get(key)
        size, answers = self.log.events.size, []
        self.log.events.append(event for event, is_new in zip(events, is_logged, strict=True) if is_new)
        try:
            for event, is_new in zip(events, is_logged, strict=True):
                key = self._retry_key(event)
                answer = self._step(event) if is_new else (known[key] or {}) | {"repeat": True}
                known[key] = answer
                answers.append(answer)
        except Exception:
            self.log.events.cut(size)  # or every recovery would fail at the same event
            raise
        return answers

    def _retry_key(self, event: Record) -> str | None:
        """A record's id. None for a label, or a record that brings one, which is news each time."""
        config, cells = self.engine.config, self.engine.intake.cells
        kind, *taught = (
            cells.text(event.get(name or ""))
            for name in (config.event, config.label, config.anomaly.feedback)
        )
        return None if (kind or "").lower() in KINDS or any(taught) else cells.key(event.get(config.id or ""))

    def _step(self, event: Record) -> Answer:
        answer = self.engine.step_one(event, self.rows)
        self._position.rows += 1
        if not (isinstance(answer, dict) and answer):
            return {}
        key = self.engine.intake.cells.key(event.get(self.engine.config.id or ""))
        if answer["model_version"] is None:
            return self._answers.get(key, answer) | {"repeat": True}
        self._answers[key] = answer
        if len(self._answers) > MOST_ANSWERS:
            del self._answers[next(iter(self._answers))]
        return answer | {"repeat": False}

    def follow_rules(self, book: Rulebook) -> None:
        if not book.equals(before := self.engine.rulebook()):
            self.log.events.sync()  # the change names a row, which must be there
            self.log.rules.append([RulesChange.between(before, book, self.rows)])
            self.log.rules.sync()
        self.engine.follow_rules(book)

    def erase(self, erasures: list[Erasure]) -> list[Erasure]:
        """It is never logged. The folder is left with one new checkpoint, and nothing from before it."""
        done = [self.engine.erase(erasure)[0] for erasure in erasures]
        self._answers.clear()
        self._kept.clear()
        self.begin_log()
        return done

    def prepare_save(self) -> Callable[[], None]:
        """Copy the state. The function that this gives saves the copy, while later events are taken."""
        self._mark = self.log.synced()
        return partial(self._write, *deepcopy(self._snapshots()), self.engine.config)

    def _snapshots(self) -> tuple[Snapshot, Snapshot]:
        return self.engine.snapshot(), snapshot_of({"position": self._position, COMPONENT: self})

    def _write(self, engine: Snapshot, run: Snapshot, config: Config) -> None:
        self._folder.write(pack_apart([engine], run, config))

    def begin_log(self) -> None:
        """Save a checkpoint and keep it, with a new log to follow it. A crash may come between any steps."""
        if self._log:
            self._log.synced()
        self._mark = Mark(max(self._kept.next_number(), newest_log(self._root) + 1))
        self._write(*self._snapshots(), self.engine.config)
        self.close()
        self._log = Log(self._root, self._mark.number)
        self._tidy()

    def _tidy(self) -> None:
        if self._mark == Mark(self._mark.number) and self._mark.number >= self._kept.next_number():
            self._kept.add_current_as(self._mark.number)
        drop_logs_before(self._root, min([self._mark.number, *(each.number for each in self._kept.all())]))

    def kept_at(self) -> float:
        """When the newest of the kept checkpoints was saved."""
        return max((each.saved_at for each in self._kept.all()), default=0.0)

    def close(self) -> None:
        if self._log:
            with suppress(OSError):
                self._log.synced()
            self._log.close()

    def state(self) -> State:
        answers = np.frombuffer(msgspec.json.encode(self._answers), np.uint8)
        return self._mark._asdict() | {"answers": answers}

    def restore(self, state: State) -> None:
        self._mark = Mark(*(checks.count(state, name) for name in Mark._fields))
        self._answers = msgspec.json.decode(checks.array(state, "answers", np.uint8, None).tobytes())


def _for_live(config: Config) -> Config:
    if config.id is None:
        raise ConfigError(
            "a live service knows a retry and joins a label by id, so name that field with `id`"
        )
    plumbing = dict.fromkeys(("kafka", "prometheus", "notify", "serve"))
    return replace(config, event=config.event or EVENT_FIELD, model_version=True, **plumbing)
