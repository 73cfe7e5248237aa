"""What a model knows about itself, as JSON values."""

from typing import Any

import numpy as np

from driftsieve.learner import Learner


def summarise(learner: Learner) -> dict[str, Any]:
    order, (rate, transition) = learner.classes.sorted_order(), learner.noise()
    return {
        "method": learner.settings.method,
        "steps": learner.driver.steps,
        "rows": learner.driver.rows,
        "classes": [learner.classes.labels[index] for index in order],
        "noise_rate": rate,
        "noise_matrix": transition[np.ix_(order, order)].tolist(),
        "columns": learner.encoder.describe(),
        "settings": learner.settings.model_dump(),
    }
