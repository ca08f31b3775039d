"""Sparing a short command the imports that it has no use for."""

import sys


class _NoPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def import_arrow_without_pandas() -> None:
    """Arrow's first array imports pandas, if it is installed, to ask whether it was given a Series.

    That takes a quarter of a second, and no command has a Series. Arrow remembers a failure, but tries
    again if it is ever asked for a data frame.
    """
    import pyarrow as pa

    finder = _NoPandas()
    sys.meta_path.insert(0, finder)
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(finder)
