import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from driftsieve.ops.ranking import pr_auc


@pytest.mark.parametrize("decimals", [1, 8])
def test_it_is_scikit_learns_average_precision_with_ties_and_without(decimals):
    rng = np.random.default_rng(0)
    labels = rng.choice(4, 500, p=[0.6, 0.3, 0.1, 0])
    scores = (rng.random((500, 4)) + 0.4 * np.eye(4)[labels]).round(decimals)
    each = [average_precision_score(labels == label, scores[:, label]) for label in range(3)]
    assert pr_auc(scores, labels) == pytest.approx(np.mean(each))
    two = labels < 2
    assert pr_auc(scores[two], labels[two]) == pytest.approx(average_precision_score(labels[two], scores[two, 1]))
