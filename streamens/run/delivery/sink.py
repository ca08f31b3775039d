"""Delivery straight from a loop, with no topic in between."""

import math
from time import monotonic, time

from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.outcome import Outcome
from streamens.run.delivery.alertmanager import Alertmanager
from streamens.run.delivery.backlog import Backlog
from streamens.run.delivery.events import Event, event_of, key_of, seconds_of
from streamens.run.delivery.receiver import Notice, Receiver
from streamens.run.delivery.webhook import Webhook
from streamens.state.state import State

# Alertmanager tells nobody of an alert that ends within `group_wait`, 30 s by default. An incident that
# opened and closed during an outage would be lost so, and is left firing for this long.
FIRING_SECONDS = 45
NEWS_SECONDS = 6 * 3600  # an incident that ended longer ago than this wakes nobody


def receiver_for(config: Config, pipeline: str) -> Receiver:
    """The one that `[notify]` names. `pipeline` is the name that its alerts carry."""
    if not config.incidents.enabled:
        raise ConfigError("there are no incidents to send: set incidents.enabled = true")
    if config.notify is None:
        raise ConfigError(
            'the configuration needs a [notify] table with alertmanager = ["URL"] or webhook = "URL"'
        )
    kind = Alertmanager if config.notify.alertmanager else Webhook
    return kind(config.notify, pipeline)


class IncidentSink:
    """A sink for the incidents of one engine. Call `deliver` often.

    Its state holds what the receiver has yet to take, so no event is lost.
    """

    def __init__(self, receiver: Receiver) -> None:
        self.backlog = Backlog(receiver)
        self._fired_at: dict[bytes | None, float] = {}  # when the receiver took each open incident
        self._closings: dict[bytes, Event] = {}  # held until their alerts have fired for long enough

    def __call__(self, outcome: Outcome) -> None:
        for incident in outcome.incidents:
            self.add(event_of(incident, partition=0))

    def add(self, event: Event) -> None:
        key = key_of(event)
        self._closings.pop(key, None)
        may_be_unseen = self.backlog.receiver.forgets and time() - seconds_of(event) < NEWS_SECONDS
        if event["event"] == "closed" and may_be_unseen:
            self._closings[key] = event
        else:
            self.backlog.add(0, key, event)
            self.backlog.shed()

    def firing(self) -> list[Event]:
        """The latest event of each incident that the receiver will be left with as open."""
        return [event for event in self.backlog.unsettled()[0] if key_of(event) not in self._closings]

    def deliver(self) -> None:
        open_events, waiting, _ = self.backlog.unsettled()
        keys, unsent = {*map(key_of, open_events)}, {each.key for each in waiting if each.previous is None}
        self._fired_at = {key: self._fired_at.get(key, monotonic()) for key in keys - unsent}
        for key in list(self._closings):
            if key not in keys or monotonic() >= self._fired_at.get(key, math.inf) + FIRING_SECONDS:
                self.backlog.add(0, key, self._closings.pop(key))
        self.backlog.remind_if_due()
        self.backlog.deliver_due()

    def state(self) -> State:
        open_events, *notices = self.backlog.unsettled()
        waiting, repeats = ([[each.event, each.previous] for each in own] for own in notices)
        return {
            "open": open_events,
            "waiting": waiting,
            "repeats": repeats,
            "closings": [*self._closings.values()],
        }

    def restore(self, state: State) -> None:
        waiting, repeats = (
            [Notice(0, None, key_of(event), event, previous) for event, previous in state[name]]
            for name in ("waiting", "repeats")
        )
        self.backlog.take_over(state["open"], waiting, repeats)
        self._closings = {key_of(event): event for event in state["closings"]}
