"""The one interface that the method sees. A model loads only when the store lacks one of its calls."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, astuple, dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock

from mmverify_utils.errors import UserError
from mmverify_utils.models.calls import Backend, Example, Reply, Request, digest
from mmverify_utils.models.spec import ModelSpec, Training
from mmverify_utils.models.store import Store
from mmverify_utils.progress import progress

TRAINING_VERSION = 1  # raise it when the same request would train other weights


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


@dataclass
class Model:
    """A checkpoint, perhaps with an adapter."""

    spec: ModelSpec
    host: Host = field(repr=False)
    store: Store = field(repr=False)
    seed: int = 0  # for its sampling and its training
    adapter: Adapter | None = None
    stored: bool = True
    _retrain: Callable[[], Adapter] | None = field(default=None, repr=False)

    @property
    def identity(self) -> str:
        s = self.spec
        where = ["endpoint", s.endpoint] if s.endpoint else [s.revision, s.four_bit]
        return digest([s.name, where, s.min_pixels, s.max_pixels, self.adapter and self.adapter.digest])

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
        missing = {key: request for key, request in zip(keys, requests, strict=True) if key not in replies}
        if missing:
            if self.stored:
                self.store.allow(
                    f"{len(missing)} calls to {self.spec.name} ({label}), "
                    f"such as {next(iter(missing.values())).turns!r:.300}"
                )
            weights = self.weights()
            if self.identity != identity:
                return self.generate(requests, label)
            order = list(missing)
            batches = self.host.backend(self.spec).generate(list(missing.values()), weights)
            with (
                progress(
                    f"{label} ({len(keys) - len(missing):,} of {len(keys):,} stored or repeated)", len(missing)
                ) as bar,
                closing(batches),
            ):
                for batch in batches:
                    new = {order[position]: astuple(reply) for position, reply in batch}
                    replies |= self.store.put(new) if self.stored else new
                    bar.update(len(new))
        return [Reply(*replies[key]) for key in keys]

    def train(self, examples: Sequence[Example], training: Training, tokens: int = 0) -> "Model":
        """A new model, trained on from this one's adapter."""
        data = [digest([example.turns, example.picture and example.picture.key]) for example in examples]

        def key() -> str:
            # Training is always local, so the endpoint that samples the model is no part of it.
            weights = replace(self, spec=self.spec.model_copy(update={"endpoint": ""})).identity
            return digest([TRAINING_VERSION, weights, data, training.model_dump(), self.seed, tokens])

        def make(again: bool = False) -> Adapter:
            parent, name = self.weights(), key()
            folder = self.store.folder / "training" / name
            folder.parent.mkdir(exist_ok=True)
            with FileLock(folder.with_suffix(".lock")):
                if again or not (found := self.store.get([name])):  # another process may have just finished it
                    job = Job(self.spec, examples, training, self.seed, tokens, parent, folder)
                    found = self.store.put({name: asdict(self.host.train(job, self.store.folder / "adapters"))}, again)
            return _adapter(found[name])

        if not (found := self.store.get([key()])):
            self.store.allow(f"the training of {self.spec.name} on {len(examples)} examples")
        adapter = _adapter(*found.values()) if found else make()
        return replace(self, adapter=adapter, _retrain=lambda: make(again=True))

    def weights(self) -> Path | None:
        """The adapter's peft folder. Where only its digest was kept, it is trained again and gets a new digest."""
        if self.adapter is None:
            return None
        if not self.store.adapter(self.adapter.digest) and self._retrain:
            self.adapter = self._retrain()
        if path := self.store.adapter(self.adapter.digest):
            return path
        raise UserError(
            f"The adapter {self.adapter.digest} is missing from {self.store.folder / 'adapters'}. "
            "Restore that folder, or run the notebook that trained it with --redo."
        )


def _adapter(stored: dict[str, Any]) -> Adapter:
    return Adapter(**{**stored, "losses": tuple(stored["losses"])})
