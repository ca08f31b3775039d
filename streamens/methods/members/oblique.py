"""Forests that split on weighted sums of features."""

from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from streamens.arrays import Floats, Ints
from streamens.features.design import Design, weighted_sums
from streamens.methods.members.forests import ForestKind
from streamens.methods.members.kind import Fitted
from streamens.methods.members.tree_kinds import TreeGrower, packed
from streamens.models.history import Chunk
from streamens.state import checks
from streamens.state.state import State

Terms = Annotated[int, Meta(ge=1, le=32)]

SUMS_PER_TREE = 32  # Forest-RC draws these for each tree, so that scoring need not sum at each node
ROTATION_SAMPLE = 0.75  # of the records of the chosen classes, as in the paper


class Oblique(NamedTuple):
    """Trees whose features are sums."""

    design: Design
    columns: Ints  # [sum, term]
    weights: Floats
    trees: Fitted

    def predict(self, values: Floats, serials: Ints) -> Floats:
        sums = weighted_sums(self.design.matrix(values), self.columns, self.weights)
        return self.trees.predict(sums, serials)


class ObliqueKind(ForestKind, frozen=True):
    """Each tree has sums of its own, over standard scores and one-hot categories."""

    def draw_sums(self, matrix: Floats, chunk: Chunk, random: np.random.Generator) -> tuple[Ints, Floats]:
        """The columns and the weights of one tree's sums, as [sum, term]."""
        raise NotImplementedError

    def sampling(self, grower: TreeGrower, sums: int) -> tuple[int, Floats | None]:
        """How many of a tree's sums each node tries, and the weights of its records."""
        return sums, None

    def fit(self, chunk: Chunk, random: np.random.Generator) -> State:
        design = Design.of(chunk)
        matrix = design.matrix(chunk.values)
        drawn = [self.draw_sums(matrix, chunk, random) for _ in range(self.trees)]
        columns, weights = map(np.concatenate, zip(*drawn, strict=True))
        sums = weighted_sums(matrix, columns, weights)
        grower = TreeGrower(chunk._replace(values=sums, is_category=np.zeros(len(columns), np.bool_)), random)
        trees = []
        for own in np.arange(len(columns)).reshape(self.trees, -1):
            candidates, sample = self.sampling(grower, len(own))
            trees.append(grower.grow(self.limits(candidates), sample, own))
        return {"design": design._asdict(), "columns": columns, "weights": weights, **packed(trees)}

    def load(self, fitted: State, features: int, outputs: int) -> Fitted:
        design = Design.restored(fitted["design"], features)
        columns = checks.indices(fitted, "columns", None, None, below=len(design.feature))
        weights = checks.array(fitted, "weights", np.float64, *columns.shape)
        return Oblique(design, columns, weights, ForestKind.load(self, fitted, len(columns), outputs))


class ForestRC(ObliqueKind, frozen=True):
    """A random forest over sums of a few random features with weights in [-1, 1] (Breiman, 2001)."""

    terms: Terms = 3
    candidates: Annotated[int, Meta(ge=1, le=SUMS_PER_TREE)] = 8

    def draw_sums(self, matrix: Floats, chunk: Chunk, random: np.random.Generator) -> tuple[Ints, Floats]:
        columns = random.random((SUMS_PER_TREE, matrix.shape[1])).argsort(axis=1)[:, : self.terms]
        return columns, random.uniform(-1, 1, columns.shape)

    def sampling(self, grower: TreeGrower, sums: int) -> tuple[int, Floats | None]:
        return self.candidates, grower.bootstrap()


class RotationForest(ObliqueKind, frozen=True):
    """Each tree sees the principal components of random groups of features (Rodriguez and others, 2006).

    Each group's components come from a sample of some of the classes, so that no two trees agree on them.
    """

    group_size: Terms = 3

    @property
    def regresses(self) -> bool:
        return False

    def draw_sums(self, matrix: Floats, chunk: Chunk, random: np.random.Generator) -> tuple[Ints, Floats]:
        width = matrix.shape[1]
        size = min(self.group_size, width)
        groups = np.resize(random.permutation(width), (-(-width // size), size))  # the last wraps round
        scatters = []
        for group in groups:
            chosen = random.random(chunk.classes) < 0.5
            chosen[random.integers(chunk.classes)] = True
            rows = np.flatnonzero(chosen[chunk.labels])
            sample = matrix[random.choice(rows, int(np.ceil(ROTATION_SAMPLE * len(rows))))[:, None], group]
            sample -= sample.mean(axis=0)
            scatters.append(np.einsum("ri,rj->ij", sample, sample))
        components = np.linalg.eigh(np.array(scatters)).eigenvectors.transpose(0, 2, 1)
        return np.repeat(groups, size, axis=0), np.ascontiguousarray(components.reshape(-1, size))
