"""The methods by name. Listing them imports none."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from driftsieve.core.errors import InputError, alternatives, quote

if TYPE_CHECKING:
    from driftsieve.methods.base import Method


@dataclass(frozen=True)
class Entry:
    name: str
    location: str
    summary: str


_ENTRIES = [
    Entry("sieve", "sieve.method:Sieve", "The default: closed-form experts at several memories, corrected for noise"),
    Entry("cnldd", "cnldd:CNLDD", "Density ratios, selective transfer and a k-center buffer, for noisy drift"),
    Entry("finetune", "finetune:Finetune", "Trains on each batch alone; the lower bound"),
    Entry("er", "er:ExperienceReplay", "Replays a reservoir of past rows"),
]


def entries() -> dict[str, Entry]:
    return {entry.name: entry for entry in _ENTRIES}


def find(name: str) -> Entry:
    known = entries()
    if name not in known:
        raise InputError(f"There is no method {quote(name)}. {alternatives(str(name), known)}")
    return known[name]


def load(name: str) -> "type[Method]":
    module, _, attribute = find(name).location.partition(":")
    return getattr(import_module(f"driftsieve.methods.{module}"), attribute)
