"""Settings for incidents."""

from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from streamens.config.duration import seconds
from streamens.config.section import Section


class MuteSettings(Section, frozen=True):
    """A time in which some keys open no incident. One that is still going when it ends opens then.

    If it has a start and an end, their series do not learn from that time.
    """

    key: Annotated[str, Meta(description="The keys, where `*` stands for any text.")] = "*"
    start: Annotated[
        datetime | None, Meta(description="When it begins, by the time field. With no zone it is in UTC.")
    ] = None
    end: Annotated[datetime | None, Meta(description="When it ends.")] = None

    def __post_init__(self) -> None:
        if self.start and self.end and _seconds(self.end) <= _seconds(self.start):
            raise ValueError(f"a mute's end, {self.end}, is not after its start, {self.start}")

    def spans(self, times: Any) -> Any:
        """Whether a time is within it, or each of an array of times."""
        has_begun = self.start is None or times >= _seconds(self.start)
        return has_begun & (self.end is None or times < _seconds(self.end))

    def covers(self, key: str | None, time: float) -> bool:
        return bool(self.spans(time)) and fnmatchcase(key or "", self.key)


class IncidentSettings(Section, frozen=True):
    """Runs of alerts, and keys that fall silent, as incidents that open and close."""

    enabled: Annotated[bool, Meta(description="Track incidents, and add the output field `incident`.")] = (
        False
    )
    false_pages: Annotated[
        float,
        Meta(
            gt=0,
            description="False pages allowed in a week, for the whole pipeline. Plain faults always page.",
        ),
    ] = 2.0
    apart: Annotated[
        tuple[str, ...], Meta(description="Labels whose different values never share an incident.")
    ] = ("team", "owner", "tenant")
    min_duration: Annotated[
        Annotated[int, Meta(ge=1)] | str,
        Meta(description="How long a fault must last unbroken to open one: records, or a time (`10m`)."),
    ] = 1
    direction: Annotated[
        dict[str, Literal["up", "down", "both"]],
        Meta(description="By metric, the way that it must move to open one. The default is `both`."),
    ] = field(default_factory=dict)
    min_change: Annotated[
        dict[str, Annotated[float, Meta(gt=0)]],
        Meta(description="By metric, how far it must be from its expected value to open one."),
    ] = field(default_factory=dict)
    mute: Annotated[
        tuple[MuteSettings, ...], Meta(description="Tables of `key`, `start` and `end`, for planned work.")
    ] = ()

    def __post_init__(self) -> None:
        if isinstance(self.min_duration, str):
            seconds(self.min_duration, "incidents.min_duration")

    @property
    def needs_time(self) -> str | None:
        """A setting that does."""
        if isinstance(self.min_duration, str):
            return "incidents.min_duration"
        return "incidents.mute" if any(mute.start or mute.end for mute in self.mute) else None


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
