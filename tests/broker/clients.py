"""Small steps with a site's client."""

from streamens_connectors.kafka.interface import no_messages
from tests.broker.site import eventually


def joined(site, **changes):
    """A new member of the site's group, and its assignment."""
    member = site.closing(site.client(**changes).member(site.group, site.input))
    return member, eventually(member.poll)


def settled_offset(member, topic_partition):
    return eventually(lambda: member.committed(topic_partition))


def read_to(reader, topic_partition, end, start=0):
    reader.assign({topic_partition: start})
    read = no_messages(start)

    def reached():
        nonlocal read
        if more := reader.poll(0.05).get(topic_partition):
            read = read.followed_by(more)
        return read.end >= end

    eventually(reached)
    return read
