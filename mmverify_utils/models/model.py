"""The one interface that the method sees. A model loads only when the store lacks one of its calls."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, astuple, dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol

from filelock import FileLock

from mmverify_utils.errors import UserError
from mmverify_utils.models import work
from mmverify_utils.models.calls import Backend, Example, Reply, Request, digest
from mmverify_utils.models.spec import Endpoint, ModelSpec, Training
from mmverify_utils.models.store import WEIGHTS, Store, is_whole
from mmverify_utils.models.versions import version
from mmverify_utils.problems.problem import Picture
from mmverify_utils.progress import progress

TRAINING_VERSION = 1  # raise it when the same request would train other weights
SAMPLING_VERSION = 1  # and this when sampling, chat rendering or tiling would give other replies


@dataclass(frozen=True)
class Adapter:
    """What a training call returns. `tokens` counts those run forward, over all epochs, a shared prefix once."""

    digest: str
    losses: tuple[float, ...]
    examples: int
    dropped: int
    tokens: int


@dataclass(frozen=True)
class Job:
    """A training call. With `tokens`, training goes on until it has seen that many, whatever `training.epochs` says."""

    spec: ModelSpec
    examples: Sequence[Example]
    training: Training
    seed: int
    tokens: int
    parent: Path | None
    folder: Path  # holds checkpoints until the adapter is whole


class Host(Protocol):
    """What does the work that the store lacks."""

    def backend(self, spec: ModelSpec) -> Backend: ...

    def train(self, job: Job, adapters: Path) -> Adapter: ...


def _silent(*_: object) -> None:
    pass


@dataclass
class Model:
    """A checkpoint, perhaps with an adapter."""

    spec: ModelSpec
    host: Host = field(repr=False)
    store: Store = field(repr=False)
    seed: int = 0  # for its sampling and its training
    adapter: Adapter | None = None
    stored: bool = True
    server: Endpoint | None = field(default=None, repr=False)
    # It is told of work that the store lacks, before that starts.
    announce: Callable[[ModelSpec, str, work.Work, set[Picture]], None] = field(default=_silent, repr=False)
    _retrain: Callable[[], Adapter] | None = field(default=None, repr=False)

    @property
    def identity(self) -> str:
        """A version enters only once it differs from the first, so that the calls stored until then keep their keys."""
        s = self.spec
        where = ["endpoint", s.endpoint] if s.endpoint else [s.revision, s.four_bit]
        parts = [s.name, where, s.min_pixels, s.max_pixels, self.adapter and self.adapter.digest]
        if (now := version(s, self.server)) and now != self.store.first_version(digest([s.name, where]), now):
            parts.append(now)
        return digest(parts + [SAMPLING_VERSION] * (SAMPLING_VERSION > 1))

    @property
    def trained_tokens(self) -> int:
        """In its latest training stage."""
        return self.adapter.tokens if self.adapter else 0

    def live(self) -> "Model":
        """The same model for a worked example: it bypasses the store."""
        return replace(self, stored=False)

    def generate(self, requests: Sequence[Request], label: str = "sampling") -> list[Reply]:
        """One reply for each request, in order. Equal requests are asked once."""
        identity = self.identity
        keys = [digest([identity, request.key]) for request in requests]
        replies: dict[str, Any] = self.store.get(keys) if self.stored else {}
        # A server's context can be raised, and a request that it turned down costs nothing to make again.
        overflowed = {key for key in replies if self.spec.endpoint and Reply(*replies[key]).finish == "overflow"}
        replies = {key: reply for key, reply in replies.items() if key not in overflowed}
        missing = {key: request for key, request in zip(keys, requests, strict=True) if key not in replies}
        if missing:
            order, asked = list(missing), list(missing.values())
            if self.stored:
                self.store.allow(f"{len(asked)} calls to {self.spec.name} ({label}), such as {asked[0].turns!r:.300}")
            weights, backend = self.weights(), self.host.backend(self.spec)
            if self.identity != identity:  # it was trained again, or a newer revision was downloaded
                return self.generate(requests, label)
            typical = fmean(Reply(*reply).tokens for reply in replies.values()) if len(replies) > 20 else None
            self.announce(self.spec, label, work.sampling(asked, typical), _pictures(asked))
            batches = backend.generate(asked, weights)
            with (
                progress(
                    f"{label} ({len(keys) - len(missing):,} of {len(keys):,} stored or repeated)", len(missing)
                ) as bar,
                closing(batches),
            ):
                for batch in batches:
                    new = {order[position]: astuple(reply) for position, reply in batch}
                    replies |= self.store.put(new, replace=not overflowed.isdisjoint(new)) if self.stored else new
                    bar.update(len(new))
        return [Reply(*replies[key]) for key in keys]

    def train(self, examples: Sequence[Example], training: Training, tokens: int = 0) -> "Model":
        """A new model, trained on from this one's adapter."""
        data = [digest([e.turns, e.picture and e.picture.key, *filter(None, [e.opening])]) for e in examples]

        def keys() -> list[str]:
            """`epochs` is 1 where a profile leaves it out and 1.0 where it is set, and either may have been stored."""
            # Training is always local, so the endpoint that samples the model is no part of it.
            weights = replace(self, spec=self.spec.model_copy(update={"endpoint": ""}), server=None).identity
            spellings = [training.epochs, *([1, 1.0] if training.epochs == 1 else [])]
            asked = (training.model_dump() | {"epochs": epochs} for epochs in spellings)
            return [digest([TRAINING_VERSION, weights, data, each, self.seed, tokens]) for each in asked]

        def make(again: bool = False) -> Adapter:
            parent, name = self.weights(), keys()[0]
            folder = self.store.folder / "training" / name
            folder.parent.mkdir(exist_ok=True)
            with FileLock(folder.with_suffix(".lock")):
                if again or not (found := self.store.get([name])):  # another process may have just finished it
                    self.announce(
                        self.spec, "training", work.training(examples, training.epochs, tokens), _pictures(examples)
                    )
                    job = Job(self.spec, examples, training, self.seed, tokens, parent, folder)
                    found = self.store.put({name: asdict(self.host.train(job, self.store.folder / "adapters"))}, again)
            return _adapter(found[name])

        names = keys()
        if not (found := self.store.get(names)):
            self.store.allow(f"the training of {self.spec.name} on {len(examples)} examples")
        adapter = _adapter(found[min(found, key=names.index)]) if found else make()
        if (own := self.store.folder / "adapters" / adapter.digest).is_dir() and not is_whole(own):
            print(f"{own / WEIGHTS} is damaged, so it is trained again.")
            shutil.rmtree(own)
            adapter = make(again=True)
        return replace(self, adapter=adapter, _retrain=lambda: make(again=True))

    def weights(self) -> Path | None:
        """The adapter's peft folder. Where only its digest was kept, it is trained again and gets a new digest."""
        if self.adapter is None:
            return None
        if not self.store.adapter(self.adapter.digest) and self._retrain:
            self.adapter = self._retrain()
        if path := self.store.adapter(self.adapter.digest):
            return path
        places = [folder / "adapters" / self.adapter.digest for folder in self.store.origins]
        if damaged := [place for place in places if place.is_dir()]:
            raise UserError(f"{damaged[0] / WEIGHTS} is damaged. Restore it, or run the notebook that trained it.")
        raise UserError(
            f"This run has no copy of the trained weights {self.adapter.digest}.\nThe `tabmwp` record holds none: "
            "train them with `mmverify run --fresh`. In a run of your own, restore `adapters/`, or use --redo."
        )


def _pictures(calls: Sequence[Request] | Sequence[Example]) -> set[Picture]:
    return {call.picture for call in calls if call.picture}


def _adapter(stored: dict[str, Any]) -> Adapter:
    return Adapter(**{**stored, "losses": tuple(stored["losses"])})
