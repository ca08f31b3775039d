"""From a TOML file and overrides to a checked configuration."""

import re
import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from streamens.config.schema import Config
from streamens.errors import ConfigError, suggest


def load_config(
    path: str | PathLike[str] | None = None, overrides: Mapping[str, Any] | None = None
) -> Config:
    """Read `path`, if any, and lay `overrides` over it: nested like the file, where None changes nothing."""
    settings = merged(read_settings(Path(path)) if path is not None else {}, overrides or {})
    try:
        _check_keys(settings, inspect.type_info(Config), prefix="")
        return msgspec.convert(settings, Config)
    except (ConfigError, msgspec.ValidationError) as error:
        cause = re.sub(r"(.*) - at `\$\.(.*)`$", r"\2: \1", str(error))
        raise ConfigError(cause if path is None else f"{path}: {cause}") from None


def read_settings(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ConfigError(f"{path}: not valid TOML: {error}") from None


def merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    both = dict(base)
    for key, value in overrides.items():
        if isinstance(value, Mapping):
            if isinstance(table := both.get(key, {}), Mapping):
                both[key] = merged(table, value)
        elif value is not None:
            both[key] = value
    return both


def _check_keys(value: Any, expected: inspect.Type, prefix: str) -> None:
    """msgspec refuses an unknown key or choice too, but cannot name the nearest valid one."""
    match expected:
        case inspect.Metadata():
            _check_keys(value, expected.type, prefix)
        case inspect.UnionType():
            for choice in expected.types:
                _check_keys(value, choice, prefix)
        case inspect.DictType() if isinstance(value, Mapping):
            for name, item in value.items():
                _check_keys(item, expected.value_type, f"{prefix}{name}.")
        case inspect.LiteralType() if isinstance(value, str) and value not in expected.values:
            choices = map(str, expected.values)
            raise ConfigError(f"{prefix[:-1]}: unknown value {value!r}. {suggest(value, choices)}")
        case inspect.StructType() if isinstance(value, Mapping):
            types = {field.encode_name: field.type for field in expected.fields}
            for name, item in value.items():
                if name not in types:
                    raise ConfigError(f"unknown key '{prefix}{name}'. {_advice(name, types)}")
                _check_keys(item, types[name], f"{prefix}{name}.")


def _advice(name: str, types: Mapping[str, inspect.Type]) -> str:
    for table, kind in types.items():
        if isinstance(kind, inspect.StructType) and any(field.encode_name == name for field in kind.fields):
            return f"Did you mean '{table}.{name}'? It belongs in the [{table}] table."
    return suggest(name, types)
