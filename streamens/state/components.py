"""A snapshot is a set of components. Each has a name and a version, and only its owner reads it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, Protocol, TypeAlias

from streamens.errors import CheckpointError, StreamensError
from streamens.state.state import State

Migration: TypeAlias = Callable[[State], State]

# What reading a state of the wrong form can raise.
_MISFITS = (LookupError, TypeError, ValueError, AttributeError, OverflowError)


class Component(Protocol):
    """To change what it stores, add a function to its tuple `migrations`, from the last form to the new."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None:
        """Raises ValueError for an array that a kernel could not safely be given."""


class Stored(NamedTuple):
    version: int  # 1, and one more for each of the component's migrations
    state: State


Snapshot: TypeAlias = dict[str, Stored]


def snapshot_of(components: Mapping[str, Component]) -> Snapshot:
    return {name: Stored(1 + len(_migrations(each)), each.state()) for name, each in components.items()}


def restore(components: Mapping[str, Component], snapshot: Snapshot) -> None:
    """Restore each of the components, in order, after bringing its state up to date."""
    for name, component in components.items():
        if name not in snapshot:
            raise CheckpointError(f"it lacks the component {name!r}")
        (version, state), migrations = snapshot[name], _migrations(component)
        if version > 1 + len(migrations):
            raise CheckpointError(
                f"its component {name!r} has version {version}, and this streamens reads up to "
                f"version {1 + len(migrations)}. Upgrade streamens to use it."
            )
        try:
            for migrate in migrations[version - 1 :]:
                state = migrate(state)
            component.restore(state)
        except StreamensError:
            raise
        except _MISFITS as error:
            raise CheckpointError(f"its component {name!r} is damaged: {_cause(error)}") from None


def read(snapshot: Snapshot, name: str, owner: type) -> State:
    """A component's state, brought up to date, for an owner that needs it before it can be built."""
    reader = _Reader(_migrations(owner))
    restore({name: reader}, snapshot)
    return reader.state()


def prefixed(prefix: str, components: Mapping[str, Component]) -> dict[str, Component]:
    return {f"{prefix}/{name}": component for name, component in components.items()}


def within(prefix: str, snapshot: Snapshot) -> Snapshot:
    start = f"{prefix}/"
    return {name.removeprefix(start): each for name, each in snapshot.items() if name.startswith(start)}


@contextmanager
def restoring(place: str, failure: str = "cannot resume") -> Iterator[None]:
    """Names the file or the topic in a refusal. A sound envelope can still hold an unexpected state."""
    try:
        yield
    except StreamensError as error:
        raise CheckpointError(f"{place}: {failure}: {error}") from None
    except _MISFITS as error:
        raise CheckpointError(f"{place}: {failure}: its state has an unexpected form ({error!r})") from None


class _Reader:
    def __init__(self, migrations: tuple[Migration, ...]) -> None:
        self.migrations = migrations

    def state(self) -> State:
        return self._state

    def restore(self, state: State) -> None:
        self._state = state


def _migrations(component: object) -> tuple[Migration, ...]:
    return getattr(component, "migrations", ())


def _cause(error: Exception) -> str:
    return f"it has no {error}" if isinstance(error, KeyError) else str(error)
