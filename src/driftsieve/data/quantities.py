"""What stands in a column of numbers beside plain numbers: units, words for "unknown", and codes."""

import polars as pl

from driftsieve.data import cells

_CURRENCIES = (
    "usd|eur|gbp|jpy|cny|rmb|chf|cad|aud|nzd|hkd|sgd|inr|krw|sek|nok|dkk|isk|pln|czk|huf|ron|bgn|rub|uah|try|brl|mxn|"
    "ars|clp|cop|pen|zar|ngn|kes|ghs|egp|mad|aed|sar|qar|ils|thb|idr|myr|php|vnd|pkr|bdt|lkr|twd|btc|"
    r"kr|rs|rp|rm|fr|sfr|zł|kč|ft|tl|ksh|руб|euro?s?|dollars?|[a-z]{1,2}\$"
)
_RARER_CURRENCIES = (
    "AFN|AOA|AZN|BAM|BHD|BND|BWP|BYN|CDF|CRC|DOP|DZD|ETB|FJD|GTQ|HNL|HRK|IQD|IRR|JMD|JOD|KGS|KHR|KWD|KZT|LAK|LBP|LYD|"
    "MDL|MGA|MKD|MMK|MNT|MUR|MWK|MZN|NAD|NIO|NPR|OMR|PGK|PYG|RSD|RWF|SDG|SYP|TJS|TND|TTD|TZS|UGX|UYU|UZS|VES|XAF|"
    "XCD|XOF|XPF|YER|ZMW"
)
"""Before a number, these count only in capitals and with a space, since a product's code may start so too."""
_MEASURES_BEFORE = "mg|kg|lbs?|oz|mm|cm|km|ml|kwh?|°c|°f|m²|m2"
_MEASURES = (
    "mg|g|kg|t|lb|oz|mm|cm|m|km|in|inch|ft|yd|mi|mile|ml|l|gal|ms|s|sec|second|min|minute|h|hr|hour|d|day|week|month|"
    "yr|year|b|kb|mb|gb|tb|w|kw|kwh|hp|bhp|cc|hz|mhz|ghz|mph|km/h|m/s|°|°c|°f|m²|m2|sq ft|sqft|pc|k|bn|million|円|元"
)
_DIGITS = r"\p{Sc}?\s*[-+−]?[.,]?\d(?:[\d.,'’\s]*\d)?"
_KNOWN_BEFORE = rf"(?i:{_CURRENCIES})|(?:{_RARER_CURRENCIES}|(?i:{_MEASURES_BEFORE}))\s"
_ANY_BEFORE = rf"{_KNOWN_BEFORE}|\p{{L}}+[.:]?\s|[~≈]"
_BEFORE = r"^([-+−(]?)\s*({})\.?\s*(\p{{Sc}}?[-+−(]?[.,]?\d.*)$"
_UNIT = (
    r"[\p{L}°℃℉\p{Sc}][\p{L}\p{Sc}°²³·.]*(?:\^?[23])?(?: \p{L}[\p{L}\p{N}]*\.?){0,2}(?:/[\p{L}\d²³^.]+)*"
    r"(?: ?\([\p{L}.]+\))?"
    r"""|(?:/\p{L}[\p{L}²³.]*[23]?)+(?: \p{L}+\.?){0,2}|\([\p{L}°/²³.]+\)|["'″′‰]|[.,]-"""
)
_AFTER = rf"^([-+−(]?\s*{_DIGITS})\s*({_UNIT})(\)?)$"

MAGNITUDES = ["k", "m", "b", "bn", "million"]
"""Beside bare numbers, these are more likely multipliers than units."""
UNKNOWN = (
    r"(?i)^[(\[<]?(?:unk(?:nown)?|undefined|undisclosed|unspecified|unavailable|tb[acd]|n[./]? ?[adks]\.?|k\. ?a\.?|"
    r"not (?:available|applicable|known|given|stated|specified|provided|recorded|reported|measured|disclosed)|"
    r"no (?:data|answer|value)|don'?t know|blank|empty|unbekannt|inconnue?|desconocid[oa]|desconhecid[oa]|sconosciuto|"
    r"onbekend|okänd|ukjent|ukendt|nieznany|неизвестно|未知|不明|\?+|-+)[)\]>]?$"
)
"""Unlike `cells.GAPS`, these are gaps only among numbers: in a category each is a value."""
CODE = r"^(?:\p{L}{1,4}[-_]?\d[\p{L}\d./-]*|\d+-?\p{Lu}{1,3})$"
"""Such as V57, E11.9 and 12A."""

_SIZES: dict[str, dict[str, float]] = {
    "mass": {"mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6, "oz": 28.349523125, "lb": 453.59237},
    "length": {"mm": 1e-3, "cm": 0.01, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048, "yd": 0.9144, "mi": 1609.344},
    "area": {"m2": 1, "sqft": 0.09290304},
    "volume": {"ml": 1, "cl": 10, "dl": 100, "l": 1e3},
    "time": {"ms": 1e-3, "s": 1, "min": 60, "h": 3600, "d": 86_400, "week": 604_800},
    "calendar": {"month": 1, "year": 12},
    "speed": {"km/h": 1, "m/s": 3.6, "mph": 1.609344},
    "power": {"w": 1, "kw": 1e3},
    "energy": {"wh": 1, "kwh": 1e3, "mwh": 1e6},
    "frequency": {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
    "storage": {"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
}
"""Units that have a fixed ratio. Degrees have none, a month has no fixed days, and gallons differ by country."""
_OTHER_NAMES = {
    "gram": "g", "kilo": "kg", "kilogram": "kg", "tonne": "t", "ounce": "oz", "meter": "m", "metre": "m", "inch": "in",
    "inche": "in", "feet": "ft", "mile": "mi", "m²": "m2", "sq ft": "sqft", "cc": "ml", "liter": "l", "litre": "l",
    "sec": "s", "second": "s", "minute": "min", "hr": "h", "hour": "h", "day": "d", "yr": "year",
}  # fmt: skip
"""As `split_units` spells them, without a final s."""
_SIGNS = {
    "usd": "$", "us$": "$", "dollar": "$", "eur": "€", "euro": "€", "gbp": "£", "jpy": "¥", "円": "¥", "inr": "₹",
    "krw": "₩", "rub": "₽", "руб": "₽",
}  # fmt: skip
"""The currencies that a sign by itself usually stands for."""
_SHARED_SIGNS = {
    "$": ("cad", "aud", "nzd", "hkd", "sgd", "twd", "mxn", "brl", "ars", "clp", "cop"),
    "¥": ("cny", "rmb", "元"),
    "₹": ("rs",),
    "₺": ("try", "tl"),
    "₱": ("php",),
    "₦": ("ngn",),
    "₪": ("ils",),
    "₫": ("vnd",),
    "₴": ("uah",),
    "฿": ("thb",),
}


def ratio(unit: str | None, to: str | None) -> float | None:
    """How many of `to` make one `unit`, if that is fixed. A currency's sign counts as a unit."""
    if unit is None or to is None:
        return None
    unit, to = (_OTHER_NAMES.get(name) or _SIGNS.get(name, name) for name in (unit, to))
    if unit == to:
        return 1.0
    return next((sizes[unit] / sizes[to] for sizes in _SIZES.values() if unit in sizes and to in sizes), None)


def is_currency(unit: str) -> bool:
    names = pl.Series([unit, unit + "s"])
    return names.str.contains(rf"(?i)^(?:{_CURRENCIES}|{_RARER_CURRENCIES}|円|元)$").any() and unit != "ft"


def may_stand_for(sign: str, currency: str) -> bool:
    """`currency` is a sign or a unit. Many countries write theirs as `$`, and two as `¥`."""
    if sign == _SIGNS.get(currency, currency):
        return True
    return sign in currency or currency in _SHARED_SIGNS.get(sign, ())


def currency_signs(text: pl.Series) -> pl.Series:
    """The sign in each cell, or null."""
    return text.str.extract(r"(\p{Sc})").str.normalize("NFKC")


def are_names(text: pl.Series) -> pl.Series:
    """Which cells are surely no quantities or times: those like `c240` and `UA1545`, but not `kr5` or `T2pm`."""
    return text.str.contains(r"^[A-Za-z]{1,2}[0-9][A-Za-z0-9_]*$") & ~text.str.contains(rf"(?i)^(?:t|{_CURRENCIES})\d")


def is_known(units: pl.Series) -> pl.Series:
    """Which are currencies or common measures."""
    known = rf"(?i)^(?:{_CURRENCIES}|{_RARER_CURRENCIES}|{_MEASURES})$"
    is_listed = units.is_in([*_OTHER_NAMES, *(unit for sizes in _SIZES.values() for unit in sizes)])
    return (is_listed | units.str.contains(known) | (units + "s").str.contains(known)).fill_null(False)  # as in KES


def split_units(text: pl.Series, any_word: bool = False) -> tuple[pl.Series, pl.Series]:
    """Trimmed strings without the unit before or after their number, and that unit in one spelling, or null.

    Before a number only a currency or a common measure counts, since `Store 12` is a name, unless `any_word` does.
    """
    cell, before = pl.first(), _BEFORE.format(_ANY_BEFORE if any_word else _KNOWN_BEFORE)
    unit = pl.coalesce(cell.str.extract(before, 2), cell.str.extract(_AFTER, 2)).str.strip_chars(" ()")
    unit = unit.str.to_lowercase().str.replace_all(".", "", literal=True).str.replace(r"^(\p{L}{2,})s$", "$1")
    bare = cell.str.replace(before, "$1$3").str.replace(_AFTER, "$1$3")
    found = text.to_frame().select(bare=bare, unit=unit)
    has_unit = pl.Series(cells.numbers(text, ".")[1] & ~cells.numbers(found["bare"], ".")[1])
    return found["bare"].zip_with(has_unit, text), found["unit"].set(~has_unit, None)
