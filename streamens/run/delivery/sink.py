"""Delivery straight from a loop, with no topic in between."""

from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.outcome import Outcome
from streamens.run.delivery.alertmanager import Alertmanager
from streamens.run.delivery.backlog import Backlog
from streamens.run.delivery.events import event_of, key_of
from streamens.run.delivery.receiver import Notice, Receiver
from streamens.run.delivery.webhook import Webhook
from streamens.state.state import State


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
    """A sink for the incidents of one engine. Give `deliver` to the loop as a chore.

    Its state holds what the receiver has yet to take, so no event is lost. One that was sent after the
    last checkpoint is sent again.
    """

    def __init__(self, receiver: Receiver) -> None:
        self._backlog = Backlog(receiver)

    def __call__(self, outcome: Outcome) -> None:
        for incident in outcome.incidents:
            event = event_of(incident, partition=0)
            self._backlog.add(0, key_of(event), event)

    def deliver(self) -> None:
        self._backlog.remind_if_due()
        self._backlog.deliver_due()

    def state(self) -> State:
        open_events, notices = self._backlog.unsettled()
        return {"open": open_events, "waiting": [[each.event, each.previous] for each in notices]}

    def restore(self, state: State) -> None:
        waiting = (Notice(0, None, key_of(event), event, previous) for event, previous in state["waiting"])
        self._backlog.take_over(state["open"], waiting)
