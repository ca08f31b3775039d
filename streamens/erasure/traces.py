"""What a person's records left beside themselves: names, histories, window entries and copies."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from streamens.arrays import Flags, Ints
from streamens.config.schema import Config
from streamens.erasure.person import Person
from streamens.erasure.stores import tables_in
from streamens.features.coders import HASH_BITS
from streamens.features.design import Design
from streamens.features.entities.table import entity_key
from streamens.features.kinds import SAMPLE_SIZE, next_review
from streamens.features.matrix import MAX_CATEGORIES, Feature
from streamens.features.windows.shelf import Shelf
from streamens.state.components import Snapshot
from streamens.state.state import State
from streamens.stream.archive import seal, unseal
from streamens.stream.hashing import NOTHING, hashed, hashed_keys
from streamens.stream.ledger import close
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import DictColumns, bytes_of_list

ERASED = "(erased)"
# The keys under which incidents and clusters quote cells.
PROSE = ("causes", "fields", "series", "reasons", "summary", "record", "peak_record", "traits")


def remove_traces(snapshot: Snapshot, layout: tuple[Feature, ...], config: Config, person: Person) -> None:
    states = {name: stored.state for name, stored in snapshot.items()}
    _empty_windows(states["windows"], layout, config, person)
    if "predict/join" in states:
        close(states["predict/join"]["waiting"], person.serials)
    if states.get("predict/entities"):
        _forget_entities(states["predict/entities"], person)
    if len(person.rows):
        _drop_copies(states, person)
    for name in states.keys() & {"incidents", "clusters"}:
        redact(states[name], [key for _, key in person.keys(layout)])
    _forget_names(states["encoder"], person)


def _forget_names(encoder: State, person: Person) -> None:
    """A category's code is not used again. The cells that were kept for a review cannot be told apart."""
    for column, codes in person.codes.items():
        name, categories, _ = encoder["layout"][column]
        coder = encoder["fields"][name]["coder"]
        for code in codes[codes < MAX_CATEGORIES].astype(int).tolist():
            categories[code] = f"{ERASED} {code}"
        if coder["first_column"] == column:
            coder["categories"] = list(categories)
    for field in encoder["fields"].values():
        if field["sample"]:
            field["review_at"] = max(field["review_at"], next_review(field["tally"]["seen"] + SAMPLE_SIZE))
        field["sample"], field["last_sampled"] = [], ""
        field["tally"]["first_unreadable"] = field["tally"]["first_unreadable"] and ERASED
        if "example" in field["coder"]:
            field["coder"]["example"] = []


def _forget_entities(state: State, person: Person) -> None:
    history = state["history"]
    keys = [
        entity_key(field, int(code))
        for field, column in enumerate(state["fields"])
        for code in person.codes.get(column, ())
    ]
    is_kept = ~np.isin(history["entities"]["hash"], np.array(keys, np.int64))
    for table in ("entities", "moments", "partnerships"):
        history[table] = {name: column[is_kept] for name, column in history[table].items()}


def _drop_copies(states: dict[str, State], person: Person) -> None:
    """Scaled copies. The neighbours are chosen again at the next training."""
    for name, state in states.items():
        if name.endswith("/neighbours"):
            state.clear()
        for _, fitted in tables_in(state, (name,)):
            if "matrix" in fitted and "design" in fitted:
                for row in Design(**fitted["design"]).matrix(person.rows):
                    fitted["matrix"][(fitted["matrix"] == row).all(axis=1)] = 0


def _empty_windows(windows: State, layout: tuple[Feature, ...], config: Config, person: Person) -> None:
    for name, state in windows.items():
        per = config.windows[name].per
        own = _window_keys([per] if isinstance(per, str) else [*per], layout, config, person)
        entries = Shelf().restored(state["queue"]["entries"])
        is_kept = ~_is_among(entries["key"], own)
        if config.windows[name].aggregate == "distinct" and (field := config.windows[name].field):
            is_kept &= ~_is_among(entries["item"], _window_keys([field], layout, config, person))
        entries = {key: column[is_kept] for key, column in entries.items()}
        state["queue"]["entries"] = Shelf().stored(entries, state["queue"]["first"])
        if waiting := state.get("waiting"):
            waiting["keys"][_is_among(waiting["keys"], own)] = NOTHING
            blocks = waiting["pending"]["archive"]["blocks"]
            for place, columns in enumerate(map(unseal, blocks)):
                if (is_theirs := _is_among(columns["keys"], own)).any():
                    blocks[place] = seal(columns, ~is_theirs)


def _window_keys(fields: list[str], layout: tuple[Feature, ...], config: Config, person: Person) -> Ints:
    """The hashes that are theirs alone. Past the cap, a category's code holds the low bits of its hash."""
    known = person.keys(layout)
    if len(fields) == 1:
        codes = [own for column, own in person.codes.items() if layout[column].name == fields[0]]
        texts: list[str | None] = [key for name, key in known if name == fields[0]]
        past_cap = ((own[own > MAX_CATEGORIES] - MAX_CATEGORIES).astype(np.int64) for own in codes)
        return np.concatenate([hashed_keys(*bytes_of_list(texts)), *past_cap])
    records = [_cells_of(row, layout) | {person.field: person.key} for row in person.rows.tolist()]
    records = [each for each in records if any((name, each.get(name)) in known for name in fields)]
    return hashed(DictColumns(records, Cells(config.fields)), fields)


def _cells_of(row: list[float], layout: tuple[Feature, ...]) -> dict[str, Any]:
    return {
        feature.name: value if feature.categories is None else feature.categories[int(value)]
        for feature, value in zip(layout, row, strict=True)
        if value < (np.inf if feature.categories is None else MAX_CATEGORIES)
    }


def _is_among(hashes: Ints, own: Ints) -> Flags:
    return np.isin(hashes & HASH_BITS, own[own != NOTHING] & HASH_BITS)


def redact(state: State, values: Iterable[str]) -> None:
    """Strike the values from wherever the state quotes cells."""
    words = "|".join(map(re.escape, sorted(values)))
    _redact(state, re.compile(rf"(?<![\w.])({words})(?!\w|\.\d)"))


def _redact(state: Any, words: re.Pattern[str], is_prose: bool = False) -> Any:
    if isinstance(state, dict):
        state.update({key: _redact(each, words, is_prose or key in PROSE) for key, each in state.items()})
    elif isinstance(state, list | tuple):
        return [_redact(each, words, is_prose) for each in state]
    elif isinstance(state, str) and is_prose:
        return words.sub(ERASED, state)
    return state
