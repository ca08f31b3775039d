"""Keeping a second group on the same input out of the first one's topics."""

from streamens.config.kafka import KafkaSettings
from streamens.run import logs
from streamens.run.kafka.offset_metadata import OffsetMetadata, read_metadata
from streamens.run.kafka.topics import written_topics
from streamens_connectors.kafka.admin import Admin
from streamens_connectors.kafka.interface import FatalError, RetriableError, TopicPartition


def refuse_taken_topics(settings: KafkaSettings, admin: Admin) -> None:
    """A group's offset metadata says what it writes to, so this finds one that is stopped or idle too."""
    if settings.shared_topics:
        return
    try:
        _check(settings, admin)
    except RetriableError as error:  # one group's coordinator being away is no reason to score nothing
        logs.warn("topics_unchecked", cause=str(error))


def _check(settings: KafkaSettings, admin: Admin) -> None:
    groups, wanted = admin.groups(), written_topics(settings)
    if settings.group_id in groups and (own := _metadata(settings, admin, settings.group_id)):
        if own.writes is None:  # it has been running since before groups said so
            return
        wanted = {key: digest for key, digest in wanted.items() if digest not in own.writes}
    for group in sorted(groups - {settings.group_id}) if wanted else ():
        theirs = _metadata(settings, admin, group)
        taken = [key for key, digest in wanted.items() if theirs and digest in (theirs.writes or ())]
        # Adopting the state of a group that has stopped is taking its place.
        if taken and (settings.orphaned_state == "stop" or admin.members(group)):
            named = ", ".join(f"kafka.{key} = {settings.topics[key]!r}" for key in taken)
            raise FatalError(
                f"{named}: the group {group} writes there from the same input, so readers would get both "
                f"groups' messages. Give the group {settings.group_id} topics of its own, or set "
                "kafka.shared_topics = true if that is what you want."
            )


def _metadata(settings: KafkaSettings, admin: Admin, group: str) -> OffsetMetadata | None:
    first = TopicPartition(settings.input, 0)
    return read_metadata(admin.offset_metadata(group, first), first)
