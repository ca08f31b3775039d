import numpy as np
import pytest

from streamens.cluster.kmeans import kmeans, nearest


def test_nearest_is_the_least_distance():
    random = np.random.default_rng(0)
    matrix, centres = random.normal(size=(600, 5)), random.normal(size=(7, 5))
    assert (nearest(matrix, centres) == ((matrix[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)).all()


@pytest.mark.parametrize("seed", range(3))
def test_centres_settle_on_the_means_of_separate_clusters(seed):
    random = np.random.default_rng(seed)
    truth = np.arange(300) % 3
    matrix = random.normal(size=(300, 2)) + 100 * truth[:, None]
    centres = np.sort(kmeans(matrix, 3, random), axis=0)
    np.testing.assert_allclose(centres, [matrix[truth == each].mean(axis=0) for each in range(3)])


def test_there_are_no_more_clusters_than_different_rows():
    matrix = (np.arange(30.0) % 3)[:, None].copy()
    assert [len(kmeans(matrix, size, np.random.default_rng(0))) for size in (2, 5)] == [2, 3]
