"""A scenario's data, encoded, and the stream that a seed and a noise make of it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from driftsieve.bench.corruption import NoiseSpec, corrupt, symmetric_exactly
from driftsieve.bench.sets import cifar, digits, drifting, ntu, pacs, webvision
from driftsieve.bench.sets.base import DataSet, sample, spread
from driftsieve.core.arrays import Array, chunks, unit_rows
from driftsieve.core.config import Config
from driftsieve.core.errors import InputError, alternatives, quote
from driftsieve.core.random import random_stream
from driftsieve.core.space import Space
from driftsieve.data import images
from driftsieve.data.files import UNREADABLE, reason_of
from driftsieve.encoders import backbone
from driftsieve.encoders.media import TOKENS, centred

LOADERS: dict[str, Callable[[Path], DataSet]] = {
    "pacs": pacs.pacs,
    "pacs-rare": pacs.pacs_rare,
    "pacs-swap": pacs.pacs_swap,
    "digits-p1": partial(digits.digits, reverse=False),
    "digits-p2": partial(digits.digits, reverse=True),
    "yearbook": drifting.yearbook,
    "fmow": drifting.fmow,
    "ag-news": drifting.ag_news,
    "seq-cifar10": cifar.cifar10,
    "seq-cifar100": cifar.cifar100,
    "seq-webvision": webvision.webvision,
    "seq-ntu60": ntu.ntu60,
}


class StreamConfig(Config):
    """How a scenario is presented. `--set stream.KEY=VALUE` changes one."""

    frozen: bool = False
    """Learn from the encoder's cached features rather than from pixels or tokens."""
    encoder: str | None = None
    """The pretrained encoder; None for the default."""
    image_size: int = Field(112, ge=8)
    batch_size: int | None = Field(None, ge=1)
    """The rows of a timestep; None for a domain or a task. A task method always gets whole tasks."""
    train_rows: int | None = Field(None, ge=1)
    """Use only so many training rows of each domain: a random subset, the same for every seed."""
    test_rows: int | None = Field(None, ge=1)
    """Use only so many test rows of each domain, evenly spread."""
    shuffle: bool = False
    """Mix all domains or tasks into one stationary stream."""
    validation: bool = False
    """For tuning: hold back every fifth training row, and score against its noisy label instead of the test set."""


@dataclass(frozen=True)
class Stream:
    """Training rows in their order of arrival. `stages` ends each domain or task; the learner is told neither."""

    x: Array
    observed: Array
    truth: Array
    stages: list[int]
    test_x: Array
    test_truth: Array
    test_stage: Array
    order: Array
    """Each row's place in the scenario's training set."""


class Scenario:
    def __init__(self, name: str, folder: Path, config: StreamConfig, device: str) -> None:
        if name not in LOADERS:
            raise InputError(f"There is no scenario {quote(name)}. {alternatives(name, LOADERS)}")
        try:
            self.config, self.device, self.data = config, device, LOADERS[name](folder)
        except UNREADABLE as error:
            raise InputError(
                f"A file of {name} in {folder} cannot be read: {reason_of(error)}. Download it again."
            ) from None
        self.train = sample(self.data.train, config.train_rows)
        self.test = spread(self.data.test, config.test_rows)
        digest = backbone.text_digest if self.data.modality == "text" else images.digest
        self.items = [*self.train.items, *self.test.items]
        self.digests = self._each(digest)
        self._observed: dict[tuple[str, int], Array] = {}
        labels = np.concatenate([self.train.labels, self.test.labels, *self.train.human.values()])
        self.data_hash = hashlib.sha256(b"".join(self.digests) + labels.astype("<i8").tobytes()).hexdigest()[:16]

    def _each(self, read: Callable[[Any], Any]) -> list[Any]:
        return self._whole([backbone.readable(read, item) for item in self.items])

    def _whole(self, results: list[Any]) -> list[Any]:
        """What was read of each item, if none of them is a broken image."""
        for item, result in zip(self.items, results, strict=True):
            if isinstance(result, Exception):
                name = item if isinstance(item, Path) else "An image of the data set"
                raise InputError(f"{name} cannot be read: {result}. Download the data set again.")
        return results

    @cached_property
    def encoder(self) -> str | None:
        modality = self.data.modality
        return None if modality == "skeleton" else backbone.resolve_name(modality, self.config.encoder)

    @cached_property
    def features(self) -> Array:
        if self.data.modality == "skeleton":
            raise InputError("No pretrained encoder takes skeletons. Use the preset cpu or paper.")
        frozen = backbone.Backbone.named(self.data.modality, self.encoder, self.config.image_size)
        return np.array(self._whole(frozen.embed(self.items, self.digests, self.device)))

    @cached_property
    def _raw(self) -> Array:
        if self.data.modality == "text":
            return backbone.load("text", self.encoder or "")[0].tokens(self.items, TOKENS)
        if self.data.modality == "skeleton":
            return np.array(self.items)
        return np.array(self._each(partial(images.pixels, size=self.config.image_size)))

    @property
    def space(self) -> Space:
        if self.config.frozen:
            return Space.of("embedding", self.features.shape[1])
        kinds: dict[str, Any] = {"image": "pixels", "text": "tokens", "skeleton": "skeleton"}
        return Space.of(kinds[self.data.modality], *self._raw.shape[1:])

    @property
    def noise_inputs(self) -> Array:
        """What instance noise depends on, for each training row."""
        return (self.features if self.data.modality == "text" else self._raw)[: len(self.train)]

    def observed(self, noise: NoiseSpec, seed: int) -> Array:
        """The training labels after noise, which depend on the seed and on nothing about the method."""
        if (key := (str(noise), seed)) not in self._observed:  # instance noise reads every pixel
            self._observed[key] = self._corrupted(noise, seed)
        return self._observed[key]

    def _corrupted(self, noise: NoiseSpec, seed: int) -> Array:
        train, data, rng = self.train, self.data, random_stream(seed, "noise")
        if noise.kind == "human":
            if noise.column not in train.human:
                remedy = alternatives(noise.column, train.human) if train.human else "Use synthetic noise."
                raise InputError(f"This scenario has no human labels {quote(noise.column)}. {remedy}")
            return train.human[noise.column]
        if noise.kind == "sym" and data.classes_per_task:
            return symmetric_exactly(train.labels, len(data.classes), noise.rate, rng)
        inputs = self.noise_inputs if noise.kind == "inst" else None
        return corrupt(train.labels, len(data.classes), noise, rng, inputs, data.confusions)

    def stream(self, noise: NoiseSpec, seed: int) -> Stream:
        """Tasks are cut by the noisy label, so a task holds rows of past and future classes too."""
        observed, per_task = self.observed(noise, seed), self.data.classes_per_task
        stage = observed // per_task if per_task else self.train.domains
        test_stage = self.test.labels // per_task if per_task else self.test.domains
        if self.config.shuffle:
            stage, test_stage = 0 * stage, 0 * test_stage
        order = np.lexsort((random_stream(seed, "order").random(len(stage)), stage))
        held = order[::5] if self.config.validation else order[:0]
        order = order[~np.isin(order, held)]
        stages = np.cumsum(np.bincount(stage[order])).tolist()
        x = self.features if self.config.frozen else self._raw
        if self.config.frozen:  # centred on the first batch, as a user's model is
            x = centred(x, unit_rows(x[order[: self.config.batch_size or stages[0]]]).mean(0))
        test = x[len(observed) :], self.test.labels, test_stage
        if self.config.validation:
            test = x[held], observed[held], stage[held]
        return Stream(x[order], observed[order], self.train.labels[order], stages, *test, order)

    def timesteps(self, stream: Stream, whole_tasks: bool) -> list[slice]:
        """A drifting stream is cut evenly, across its domains' borders. No timestep spans two tasks."""
        size = self.config.batch_size
        if size and not self.data.classes_per_task:
            return list(chunks(len(stream.x), size))
        return [
            slice(start + part.start, start + part.stop)
            for start, stop in zip([0, *stream.stages], stream.stages, strict=False)
            for part in chunks(stop - start, size if size and not whole_tasks else max(stop - start, 1))
        ]


load_scenario = lru_cache(maxsize=1)(Scenario)
