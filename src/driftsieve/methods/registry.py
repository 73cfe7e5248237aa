"""The methods by name. Listing them imports none."""

from dataclasses import dataclass, replace
from importlib import import_module
from importlib.metadata import entry_points
from typing import TYPE_CHECKING

from driftsieve.core.errors import InputError, alternatives, quote
from driftsieve.core.extras import require_torch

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
    Entry("online-ewc", "online_ewc:OnlineEWC", "Holds the weights that mattered before near their values"),
    Entry("co-teaching", "co_teaching:CoTeaching", "Two networks pick each other's small-loss rows"),
    Entry("eps-softmax", "eps_softmax:EpsSoftmax", "Replay with a nearly symmetric loss"),
    Entry("star", "star:STAR", "Replay that keeps predictions stable under perturbed weights"),
    Entry("wsc", "wsc:WSC", "A learnt noise matrix and a contrastive loss weighted by predicted class"),
    Entry("meta-dr", "meta_dr:MetaDR", "Rehearses a random change of domain at every step"),
    Entry("continual-crust", "continual_crust:ContinualCRUST", "Stores each class's medoids in gradient space"),
    Entry("adastreams", "adastreams:AdaStreams", "Corrects the loss by a noise matrix from anchor points"),
]
_OWN = {entry.name: replace(entry, location=f"driftsieve.methods.{entry.location}") for entry in _ENTRIES}

_added: dict[str, "type[Method]"] = {}


def add(name: str, method: "type[Method]") -> None:
    """For this process, and only on the user's word. A name in a stored model must never cause an import."""
    _added[name] = method


def entries() -> dict[str, Entry]:
    """Our methods, and those that other packages offer as entry points. Theirs cannot replace ours."""
    offered = (point for point in entry_points(group="driftsieve.methods") if point.name not in _OWN)
    return _OWN | {
        point.name: Entry(
            point.name, point.value, f"From the package {point.dist.name if point.dist else point.module}"
        )
        for point in offered
    }


def find(name: str) -> Entry:
    known = _OWN if name in _OWN else entries()
    if name not in known:
        raise InputError(f"There is no method {quote(name)}. {alternatives(str(name), known)}")
    return known[name]


def load(name: str) -> "type[Method]":
    if name in _added:
        return _added[name]
    module, _, attribute = find(name).location.partition(":")
    try:
        return getattr(import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        if isinstance(error, ImportError) and str(error.name).partition(".")[0] == "torch":
            require_torch(f"The method {name}")
        raise InputError(
            f"The method {name} cannot be loaded: {error}. Reinstall the package that offers it."
        ) from error
