"""The report's table of input columns."""

from typing import NamedTuple

from driftsieve.model.explaining import importance
from driftsieve.model.model import Model
from driftsieve.monitor.pictures import Picture, picture

SHOWN_COLUMNS = 100


class ColumnRow(NamedTuple):
    name: str
    kind: str
    importance: float | None
    gaps: float
    picture: Picture | None
    when: str
    """The step and time of the alert that is pictured."""


def column_rows(model: Model) -> list[ColumnRow]:
    """The most important first. Of a wide table, those that have had an alert are shown before any others.

    A column is pictured around its last alert, or else in the two halves of the latest rows.
    """
    profile, timeline, weights = model.monitor.profile, model.monitor.timeline, importance(model)
    ranked = list(dict.fromkeys([*weights, *model.encoder.columns]))
    shown = set(sorted(ranked, key=lambda name: name not in profile.pictures)[:SHOWN_COLUMNS])
    latest, kinds = profile.latest, model.encoder.describe()
    halves, watched = (latest[: len(latest) // 2], latest[len(latest) // 2 :]), latest.columns()

    def row(name: str) -> ColumnRow:
        drawn = profile.pictures.get(name) or (picture(name, *halves) if name in watched else None)
        step = drawn["step"] if drawn else None
        when = (
            f"step {step}" + (f", {time.replace('T', ' ')}" if (time := timeline.start(step)) else "") if step else ""
        )
        gaps = profile.gaps.get(name, 0) / max(profile.counted, 1)
        return ColumnRow(name, kinds[name], weights.get(name), gaps, drawn, when)

    return [row(name) for name in ranked if name in shown]
