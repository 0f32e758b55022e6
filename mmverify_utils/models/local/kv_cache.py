"""The KV cache: a pool of slots, each with one token's keys and values, which replies take as they grow."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mmverify_utils.models.local import compiled
from mmverify_utils.models.local.decoder import Attend, Decoder
from mmverify_utils.models.local.kernels import send

ALIGNED = 16  # CUDA's attention copies a mask, in every layer, unless its length is a multiple of this


class TreeSlots(NamedTuple):
    """A tree's slots. The last few belong to the `tokens` that are being run.

    Such a token attends to each slot, up to its own, that has a reader in common with its own.
    """

    slots: np.ndarray
    readers: np.ndarray  # for each slot, a bit for each reply that attends to it
    tokens: int


class KVCache:
    def __init__(self, decoder: Decoder, limit: int) -> None:
        """It has room for `limit` slots, and goes past that only if more are taken."""
        self.decoder, self.limit, self.device = decoder, limit, decoder.network.device
        # A CPU pays for memory only once it is written to. A GPU pays at once, so there the pool grows.
        self.layers = [self._empty(limit if self.device.type == "cpu" else 0) for _ in decoder.projections]
        self._touched = 0  # the slots after these have never been used
        self._returned: list[int] = []

    def _empty(self, slots: int) -> Tensor:
        """[keys or values, slot, key head, width]"""
        shape = 2, slots, self.decoder.key_heads, self.decoder.width
        return torch.empty(shape, dtype=self.decoder.network.dtype, device=self.device)

    @property
    def used(self) -> int:
        return self._touched - len(self._returned)

    def take(self, count: int) -> list[int]:
        slots = [self._returned.pop() for _ in range(min(count, len(self._returned)))]
        start, self._touched = self._touched, self._touched + count - len(slots)
        if self._touched > self.layers[0].shape[1]:
            size = min(2 * self._touched, self.limit) if self._touched <= self.limit else self._touched * 5 // 4
            for number, old in enumerate(self.layers):
                self.layers[number] = self._empty(size)
                self.layers[number][:, :start] = old[:, :start]
        return [*slots, *range(start, self._touched)]

    def give_back(self, slots: list[int]) -> None:
        self._returned += reversed(slots)

    def filling(self, slots: list[int], attend: Attend) -> Attend:
        """`attend`, after each token's keys and values have been put in its slot."""
        places = send(slots, self.device)

        def fill(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            self.layers[layer].index_copy_(1, places, torch.stack([keys, values]))
            return attend(layer, queries, keys, values)

        return fill

    def attending(self, trees: Sequence[TreeSlots]) -> Attend:
        """Attention on the cache, for the tokens of all the trees in turn."""
        if self.device.type != "cpu":
            return self._attending_by_tree(trees)
        seen = [
            slots[: own + 1][readers[: own + 1] & readers[own] != 0]
            for slots, readers, tokens in trees
            for own in range(len(slots) - tokens, len(slots))
        ]
        attention = compiled.RowAttention(seen)
        return lambda layer, queries, *_: attention(queries, *self.layers[layer].unbind())

    def _attending_by_tree(self, trees: Sequence[TreeSlots]) -> Attend:
        """A GPU is fastest on one padded batch, in which a shared slot is read once. The mask is made on the device."""
        slots = send(_padded([tree.slots for tree in trees], ALIGNED), self.device)
        readers = send(_padded([tree.readers for tree in trees], ALIGNED), self.device)
        # [tree, token]. The padding counts as a tree's first slot, since one that saw nothing would give NaN.
        own = send(_padded([np.arange(len(t.slots) - t.tokens, len(t.slots)) for t in trees]), self.device).long()
        places = [(number, rank) for number, tree in enumerate(trees) for rank in range(tree.tokens)]
        tree_of, rank_of = send(places, self.device).T
        related = readers[:, None] & readers.gather(1, own)[..., None] != 0
        attention = self.decoder.attention(
            related & (torch.arange(slots.shape[1], device=self.device) <= own[..., None])
        )
        padded = self.layers[0].new_zeros(*own.shape, self.decoder.heads, self.decoder.width)

        def attend(layer: int, queries: Tensor, *_: Tensor) -> Tensor:
            padded[tree_of, rank_of] = queries
            keys, values = self.layers[layer][:, slots].transpose(2, 3)  # [tree, key head, slot, width]
            return attention(padded, keys, values)[tree_of, rank_of]

        return attend


def _padded(lists: Sequence[np.ndarray], multiple: int = 1) -> np.ndarray:
    table = np.zeros((len(lists), multiple * math.ceil(max(map(len, lists)) / multiple)), np.int32)
    for row, values in zip(table, lists, strict=True):
        row[: len(values)] = values
    return table
