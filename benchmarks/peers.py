"""The peers on tables, at their defaults, behind `partial_fit` and `predict`."""

import numpy as np
from cleanlab.classification import CleanLearning
from river import forest, tree
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

WINDOW = 2000


class Windowed:
    """Refits a batch learner on the latest rows."""

    def __init__(self, make, scale=False):
        self.make, self.scaler = make, StandardScaler(with_mean=scale, with_std=scale)
        self.x = self.y = None

    def partial_fit(self, x, y):
        self.x = (x if self.x is None else np.concatenate([self.x, x]))[-WINDOW:]
        self.y = (y if self.y is None else np.concatenate([self.y, y]))[-WINDOW:]
        self.classes, codes = np.unique(self.y, return_inverse=True)
        self.model = self.make().fit(self.scaler.fit_transform(self.x), codes) if len(self.classes) > 1 else None

    def predict(self, x):
        return self.classes[self.model.predict(self.scaler.transform(x)) if self.model else np.zeros(len(x), int)]

    def predict_proba(self, x):
        return self.model.predict_proba(self.scaler.transform(x))


class Cleanlab:
    """`CleanLearning` over logistic regression; the regression alone where a class is too small to cross-validate."""

    def __init__(self, seed):
        self.seed = seed

    def fit(self, x, y):
        self.model = CleanLearning(LogisticRegression(), seed=self.seed, find_label_issues_kwargs={"n_jobs": 1})
        try:
            self.model.fit(x, y)
        except ValueError:
            self.model = LogisticRegression().fit(x, y)
        return self

    def predict(self, x):
        return self.model.predict(x)


class Incremental:
    """A scikit-learn learner by `partial_fit`, behind a running scaler. It is told the classes in advance."""

    def __init__(self, model, n_classes):
        self.model, self.classes, self.scaler = model, np.arange(n_classes), StandardScaler()

    def partial_fit(self, x, y):
        self.model.partial_fit(self.scaler.partial_fit(x).transform(x), y, classes=self.classes)

    def predict(self, x):
        return self.model.predict(self.scaler.transform(x))


class River:
    def __init__(self, model):
        self.model = model

    def partial_fit(self, x, y):
        for row, label in zip(x.tolist(), y.tolist(), strict=True):
            self.model.learn_one(dict(enumerate(row)), label)

    def predict(self, x):
        return np.array([self.model.predict_one(dict(enumerate(row))) for row in x.tolist()])


PEERS = {
    "forest": lambda seed, n_classes: Windowed(lambda: RandomForestClassifier(random_state=seed)),
    "boosting": lambda seed, n_classes: Windowed(lambda: HistGradientBoostingClassifier(random_state=seed)),
    "cleanlab": lambda seed, n_classes: Windowed(lambda: Cleanlab(seed), scale=True),
    "arf": lambda seed, n_classes: River(forest.ARFClassifier(seed=seed)),
    "hat": lambda seed, n_classes: River(tree.HoeffdingAdaptiveTreeClassifier(seed=seed)),
    "sgd": lambda seed, n_classes: Incremental(SGDClassifier(random_state=seed), n_classes),
    "mlp": lambda seed, n_classes: Incremental(MLPClassifier(random_state=seed), n_classes),
}
