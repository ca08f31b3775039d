"""A configuration from a checkpoint, which must never decide what is imported."""

from collections.abc import Iterator, Mapping
from typing import Any

from streamens.config.loading import load_config, merged
from streamens.config.schema import Config
from streamens.errors import ConfigError

IMPORT_PREFIXES = ("sklearn:", "river:")
IMPORTING_KEYS = {"predict": ("members", "parameters"), "anomaly": ("detectors", "parameters")}


def stored_config(stored: Mapping[str, Any], overrides: Mapping[str, Any], place: str) -> Config:
    """The stored settings under the caller's, who must have named each import path that is left in use."""
    settings = merged(stored, overrides)
    for table in IMPORTING_KEYS:
        # Not merged, since JSON may have changed the stored ones: the key 0 comes back as "0".
        if isinstance(own := overrides.get(table), Mapping) and own.get("parameters") is not None:
            settings[table]["parameters"] = merged({}, own)["parameters"]
    config, given = load_config(None, settings), {*_paths(overrides)}
    for table, keys in importing_settings(config).items():
        for key, value in keys.items():
            if missing := [path for path in _paths(value) if path not in given]:
                raise ConfigError(
                    f"{place}: its {table}.{key} names the import path {missing[0]!r}, which is never taken "
                    f"from a checkpoint. If you trust it, give it again: {table}={{{key!r}: {value!r}}}"
                )
    return config


def importing_settings(config: Config) -> dict[str, dict[str, Any]]:
    """The settings that can hold an import path, by table and key."""
    return {
        table: {key: getattr(getattr(config, table), key) for key in keys}
        for table, keys in IMPORTING_KEYS.items()
    }


def _paths(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value.startswith(IMPORT_PREFIXES):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _paths(item)
