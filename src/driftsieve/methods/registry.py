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
    Entry(
        "aer", "aer:AER", "Alternates forgetting and replay to keep its buffer clean, for noisy tasks of new classes"
    ),
    Entry("finetune", "finetune:Finetune", "Trains on each batch alone; the lower bound"),
    Entry("joint", "joint:Joint", "Keeps every row and retrains on them all; the upper bound"),
    Entry("er", "er:ExperienceReplay", "Replays a reservoir of past rows"),
    Entry("er-ace", "er_ace:ERACE", "Replay, with other tasks' classes hidden from the loss of new rows"),
    Entry("derpp", "derpp:DERPlusPlus", "Replays stored logits as well as labels"),
    Entry("gdumb", "gdumb:GDumb", "Trains a fresh network on a class-balanced buffer"),
    Entry("dividermix", "dividermix:DividERMix", "DivideMix on each task together with a reservoir"),
    Entry("puridiver", "puridiver:PuriDivER", "Keeps a pure and diverse buffer, and fits it semi-supervised"),
    Entry("puridiver-me", "puridiver:PuriDivERME", "PuriDivER that edits its buffer in a task's first epoch only"),
    Entry("spr", "spr:SPR", "Self-supervised features, and a buffer purified by centrality"),
    Entry("cnll", "cnll:CNLL", "Sorts chunks into clean and noisy rows, and fine-tunes semi-supervised"),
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
