"""Settings for incidents."""

from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from msgspec import Meta, field

from streamens.config.duration import seconds
from streamens.config.section import Section


class MuteSettings(Section, frozen=True):
    """A time in which some keys open no incident. One that is still going when it ends opens then."""

    key: Annotated[str, Meta(description="The keys, where `*` stands for any text.")] = "*"
    start: Annotated[
        datetime | None, Meta(description="When it begins, by the time field. With no zone it is in UTC.")
    ] = None
    end: Annotated[datetime | None, Meta(description="When it ends.")] = None

    def __post_init__(self) -> None:
        if self.start and self.end and _seconds(self.end) <= _seconds(self.start):
            raise ValueError(f"a mute's end, {self.end}, is not after its start, {self.start}")

    def covers(self, key: str | None, time: float) -> bool:
        has_begun = self.start is None or time >= _seconds(self.start)
        is_over = self.end is not None and time >= _seconds(self.end)
        return has_begun and not is_over and fnmatchcase(key or "", self.key)


class IncidentSettings(Section, frozen=True):
    """Runs of alerts, and keys that fall silent, as incidents that open and close."""

    enabled: Annotated[bool, Meta(description="Track incidents, and add the output field `incident`.")] = (
        False
    )
    min_duration: Annotated[
        Annotated[int, Meta(ge=1)] | str,
        Meta(description="How long a fault must last to open one: records, or a time such as `10m`."),
    ] = 1
    direction: Annotated[
        dict[str, Literal["up", "down", "both"]],
        Meta(description="By field, the way that it must move to open one. The default is `both`."),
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
