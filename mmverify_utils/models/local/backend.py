"""A model in this process, as a `Backend`."""

import gc
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path

import torch

from mmverify_utils.errors import UserError
from mmverify_utils.models.calls import Batches, Reply, Request
from mmverify_utils.models.local import plain
from mmverify_utils.models.local.decoder import Decoder, slot_bytes
from mmverify_utils.models.local.devices import free_bytes
from mmverify_utils.models.local.drafts import Draft
from mmverify_utils.models.local.kernels import free_memory
from mmverify_utils.models.local.network import Network
from mmverify_utils.models.local.sampler import Prompts, Sampler
from mmverify_utils.models.local.tree import grow, kin, tokenize
from mmverify_utils.models.local.vision import Encoded, Vision
from mmverify_utils.models.spec import Hardware, ModelSpec
from mmverify_utils.problems.problem import Picture

TREE_SLOTS = 8192  # the most that a tree's prompts may take of the KV cache
ROWS, CPU_ROWS = 512, 256  # replies in flight, until memory runs out
CACHE_SHARE = 0.6  # of a GPU's free memory; the rest is for prefills and logits


class Local:
    def __init__(self, spec: ModelSpec, hardware: Hardware) -> None:
        self.network = Network(spec, hardware)
        self.max_rows = CPU_ROWS if self.network.device.type == "cpu" else ROWS
        self.decoders: dict[Path | None, Decoder] = {}

    @cached_property
    def vision(self) -> Vision:
        return Vision(self.network)

    def encode(self, picture: Picture | None) -> Encoded | None:
        return self.vision.encode(picture) if picture else None

    def generate(self, requests: Sequence[Request], adapter: Path | None) -> Batches:
        groups: dict[tuple[float, float, int], dict[int, Request]] = {}  # those that draw their tokens alike
        for owner, request in enumerate(requests):
            sampling = request.sampling
            groups.setdefault((sampling.temperature, sampling.top_p, sampling.top_k), {})[owner] = request
        for pending in groups.values():
            while pending:
                try:
                    for batch in self._generate(dict(pending), adapter):
                        yield batch
                        for owner, _ in batch:
                            del pending[owner]
                except torch.OutOfMemoryError:
                    if self.max_rows == 1:
                        raise UserError(
                            f"{self.network.spec.name} ran out of memory on a single reply. "
                            "Set four_bit=true for it, or lower its max_pixels. Finished work is kept."
                        ) from None
                    self.max_rows //= 2
                if pending:
                    gc.collect()  # the error may still hold the last KV cache
                    free_memory()

    def decoder(self, adapter: Path | None) -> Decoder:
        """The last two are kept, since a solver and a verifier take turns."""
        decoder = self.decoders.pop(adapter, None)
        self.decoders = dict(list(self.decoders.items())[-1:])
        self.decoders[adapter] = decoder or Decoder(self.network, self.network.adapted(adapter))
        return self.decoders[adapter]

    def _generate(self, requests: dict[int, Request], adapter: Path | None) -> Iterator[list[tuple[int, Reply]]]:
        network = self.network
        if not network.fast:
            yield from plain.generate(network, network.adapted(adapter), requests, min(self.max_rows, 12))
            return
        decoder, too_long = self.decoder(adapter), list[int]()
        slots = self.cache_bytes() // slot_bytes(network.config, network.dtype)
        evicted: dict[int, Draft] = {}
        while requests:
            trees, evicted = self._trees(requests, evicted, slots, too_long), {}
            for drafts in Sampler(decoder, self.max_rows, slots).run(trees):
                evicted |= {draft.owner: draft for draft in drafts if not draft.reply}
                yield [(draft.owner, draft.reply) for draft in drafts if draft.reply]
            requests = {owner: draft.request for owner, draft in evicted.items()}
        yield [(owner, Reply("", 0, "overflow")) for owner in too_long]

    def cache_bytes(self) -> int:
        if self.network.device.type != "cuda":
            return 1 << 30
        return int(CACHE_SHARE * free_bytes(self.network.device) * self.max_rows / ROWS)

    def _trees(
        self, requests: dict[int, Request], begun: dict[int, Draft], slots: int, too_long: list[int]
    ) -> Iterator[Prompts]:
        """A draft that was `begun` goes on from its tokens, which are run again as part of its prompt."""
        owners, context = list(requests), self.network.context
        for group in kin(list(requests.values())):
            first = requests[owners[group[0]]]
            encoded = self.encode(first.picture)
            ids = cache(lambda turns, encoded=encoded: tokenize(self.network, turns, encoded))
            paths, drafts = {}, {}
            for owner in (owners[i] for i in group):
                prompt = ids(requests[owner].turns)
                if len(prompt) >= context:
                    too_long.append(owner)
                    continue
                drafts[owner] = begun.get(owner) or Draft(owner, requests[owner], context - len(prompt))
                paths[owner] = prompt + drafts[owner].tokens
            # A tree that is alone is never evicted, so it must fit even if every reply runs to its limit.
            room = max(slots - TREE_SLOTS, TREE_SLOTS)
            longest = max(requests[owners[i]].sampling.max_tokens for i in group)
            most = max(1, min(24, self.max_rows, room // longest))
            for tree in grow(first.picture, paths, min(TREE_SLOTS, 64 * self.max_rows), most):
                yield Prompts(tree, encoded, [drafts[owner] for owner in tree.owners])
