"""Something about a batch of inputs that is out of the ordinary."""

from typing import Literal, TypedDict

AlertKind = Literal[
    "shift", "scale", "gaps", "unseen", "mix", "constant", "swap", "recoded",
    "missing", "bad cells", "predictions", "empty"
]  # fmt: skip


class Alert(TypedDict):
    column: str | None
    """None for the whole input."""
    kind: AlertKind
    message: str
    severity: float
    """The change as a multiple of the largest that would have passed."""


CERTAIN = 100.0
"""The highest severity, and that of a fault which is not a matter of degree."""


def alert(column: str | None, kind: AlertKind, text: str, severity: float = CERTAIN) -> Alert:
    message = text if column is None else f"{column}: {text}"
    return Alert(column=column, kind=kind, message=message, severity=round(min(float(severity), CERTAIN), 2))


def figures(now: float, before: float) -> tuple[str, str]:
    """Two numbers, with few digits but enough to tell them apart."""

    def spelt(value: float, digits: int) -> str:
        return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value + 0.0:.{digits}g}"

    digits = next((digits for digits in range(3, 12) if spelt(now, digits) != spelt(before, digits)), 3)
    return spelt(now, digits), spelt(before, digits)
