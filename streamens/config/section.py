"""The base of every table of settings."""

import msgspec


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A TOML table. Each key carries its description and range in `msgspec.Meta`."""
