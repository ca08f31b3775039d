"""The classifier as a river estimator."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from river import base

from streamens.config.loading import load_config
from streamens.estimators.frames import peeked, records_of
from streamens.estimators.learner import Learner
from streamens.estimators.shortcut import FloatsFirstEncoder
from streamens.records.classes import MAX_CLASSES
from streamens_connectors.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


class ChunkEnsembleClassifier(base.MiniBatchClassifier):
    """An ensemble for drifting streams. Numbers, categories and missing values need no preparation.

    A prediction changes no model, but leaves a receipt. When that record's label comes, `adaptive` learns
    from the receipt which of its experts to trust at that delay. Labels of records that were never
    predicted train the experts and leave the trust as it is.

    Parameters
    ----------
    method
        How the members are combined.
    members
        The kinds of model that each chunk trains, by name or by a path such as `sklearn:svm.SVC`.
    parameters
        A dict of parameters for each member, by its name.
    chunk_size
        Labelled records in a chunk.
    window
        Chunks whose members are kept.
    last_label
        Whether the latest labels count as evidence. Turn it off where the order is an artefact.
    categories
        Features that are categories, though they are written as numbers.
    seed
        The seed of every random choice.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> model = ChunkEnsembleClassifier()
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get() > 0.88
    True
    """

    def __init__(
        self,
        *,
        method: str = "adaptive",
        members: Sequence[str] | None = None,
        parameters: dict[str, dict[str, Any]] | None = None,
        chunk_size: int = 500,
        window: int = 10,
        last_label: bool = True,
        categories: Sequence[str] | None = None,
        seed: int = 0,
    ) -> None:
        self.method = method
        self.members = members
        self.parameters = parameters
        self.chunk_size = chunk_size
        self.window = window
        self.last_label = last_label
        self.categories = categories
        self.seed = seed

        keys = ("method", "members", "parameters", "chunk_size", "window", "last_label")
        predict = {key: getattr(self, key) for key in keys}
        config = load_config(None, {"predict": predict, "fields": {"category": categories}, "seed": seed})
        self._encoder = FloatsFirstEncoder(config)
        self._learner = Learner(config.predict, config.seed)
        self._codes: dict[Any, int] = {}
        self._latest: tuple[bytes, list[float]] | None = None  # the last prediction, if no label came since

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def expert_weights(self) -> dict[str, float]:
        """The trust in each expert of `adaptive`, or each kind of member's share under other methods."""
        return self._learner.expert_weights()

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        """A label of None or NaN is no label, and nothing is learnt."""
        if y is None or y != y:
            return
        if y not in self._codes and len(self._codes) == MAX_CLASSES:
            raise InputError(f"the label {y!r} would be one class more than the limit of {MAX_CLASSES}")
        features = self._encoder.encode_one(x)
        self._latest = None
        self._learner.learn(features, self._codes.setdefault(y, len(self._codes)))

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """Empty until a label has been learnt."""
        record = self._encoder.peek_one(x)
        # Asking twice, as for a class and then its probability, is one prediction and leaves one receipt.
        if self._latest is None or self._latest[0] != record.tobytes():
            self._latest = record.tobytes(), self._learner.predict_one(record)
        return dict(zip(self._codes, self._latest[1], strict=True))

    def learn_many(self, X: "pd.DataFrame", y: "pd.Series") -> None:
        if len(X) != len(y):
            raise InputError(f"there are {len(X)} records but {len(y)} labels")
        for record, label, missing in zip(records_of(X), y.tolist(), y.isna().tolist(), strict=True):
            self.learn_one(record, None if missing else label)

    def predict_proba_many(self, X: "pd.DataFrame") -> "pd.DataFrame":
        import pandas as pd

        said = self._learner.predict(peeked(self._encoder, X))
        return pd.DataFrame(said, index=X.index, columns=pd.Index(list(self._codes), tupleize_cols=False))

    def predict_many(self, X: "pd.DataFrame") -> "pd.Series":
        """None for each record until a label has been learnt."""
        import pandas as pd

        if not self._codes:
            return pd.Series([None] * len(X), index=X.index, dtype=object)
        labels = list(self._codes)
        said = self._learner.predict(peeked(self._encoder, X))
        return pd.Series([labels[code] for code in said.argmax(axis=1)], index=X.index)
