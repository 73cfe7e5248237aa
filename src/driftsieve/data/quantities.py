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


def is_known(units: pl.Series) -> pl.Series:
    """Which are currencies or common measures."""
    known = rf"(?i)^(?:{_CURRENCIES}|{_RARER_CURRENCIES}|{_MEASURES})$"
    return (units.str.contains(known) | (units + "s").str.contains(known)).fill_null(False)  # KES is no plural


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
