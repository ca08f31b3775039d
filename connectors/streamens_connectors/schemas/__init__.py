"""Messages that a schema describes. The libraries are an extra, and are imported only when asked for."""

from importlib.util import find_spec

from streamens.errors import ConfigError


def require_extra(need: str, *modules: str) -> None:
    try:
        is_installed = all(map(find_spec, modules))
    except ModuleNotFoundError:  # a dotted name's package
        is_installed = False
    if not is_installed:
        raise ConfigError(f'{need} needs an extra; add it with pip install ".[schemas]"')
