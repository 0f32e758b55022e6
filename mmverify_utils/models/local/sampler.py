"""Fast sampling. Each tree of prompts gets a lane of the cache, and all that is written from it goes into that lane.

A row is a branch: a mask over its lane. So a prefix is never copied, and samples share one row until their tokens
differ. A lane that finishes is given to the next tree.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mmverify_utils.models.local.decoder import Decoder
from mmverify_utils.models.local.drafts import Draft, advance
from mmverify_utils.models.local.tree import Tree
from mmverify_utils.models.local.vision import Encoded

STRIDE = 96  # slots by which the cache grows
SLOT_COST = 3  # reading a slot costs about as much as attending to it from this many rows
Planted = tuple[Tree, Encoded | None, list[Draft]]  # a draft for each of the tree's paths


@dataclass
class Row:
    visible: np.ndarray
    position: int
    drafts: list[Draft]


@dataclass
class Lane:
    rows: list[Row]
    used: int
    most: int  # the slots that it could come to need
    drafts: list[Draft]


class Sampler:
    def __init__(self, decoder: Decoder, max_rows: int, max_bytes: int) -> None:
        self.decoder, self.network, self.max_rows = decoder, decoder.network, max_rows
        self.lanes: list[Lane] = []
        # For each layer: [keys or values, lane, head, slot, width].
        empty = torch.zeros(
            2, 0, decoder.key_heads, 0, decoder.width, dtype=self.network.dtype, device=self.network.device
        )
        self.cache = [empty] * len(decoder.projections)
        self.max_slots = max_bytes // (len(self.cache) * 2 * decoder.key_heads * decoder.width * empty.element_size())

    @torch.inference_mode()
    def run(self, trees: Iterator[Planted]) -> Iterator[list[Draft]]:
        """Yield each tree's drafts when they are all finished."""
        waiting = next(trees, None)
        while waiting or self.lanes:
            if waiting and self._has_room(waiting):
                self._plant(*waiting)
                waiting = next(trees, None)
            else:
                if not waiting:
                    self._unpack()
                self._step()
            for number in reversed(range(len(self.lanes))):
                if not self.lanes[number].rows:
                    yield self._retire(number)

    def _has_room(self, waiting: Planted) -> bool:
        most = max([_most(waiting[0], waiting[2]), *(lane.most for lane in self.lanes)])
        rows = sum(len(lane.rows) for lane in self.lanes)
        return not self.lanes or (rows < self.max_rows and (len(self.lanes) + 1) * most <= self.max_slots)

    def _reserve(self, lanes: int, slots: int) -> int:
        """Return the cache's length. Attention is fastest over all of it, so it stays close to the longest lane's."""
        (_, room, heads, length, width), fit = self.cache[0].shape, -(-slots // STRIDE) * STRIDE
        if lanes <= room and fit <= length <= fit + STRIDE:
            return length
        room, kept = max(lanes, min(lanes + 2, self.max_slots // fit)), min(fit, length)
        for layer, old in enumerate(self.cache):
            self.cache[layer] = old.new_zeros(2, room, heads, fit, width)
            self.cache[layer][:, : len(self.lanes), :, :kept] = old[:, : len(self.lanes), :, :kept]
        return fit

    def _plant(self, tree: Tree, encoded: Encoded | None, drafts: list[Draft]) -> None:
        size, number, most = len(tree.tokens), len(self.lanes), _most(tree, drafts)
        self._reserve(number + 1, max([size, *(lane.used for lane in self.lanes)]))
        visible = tree.visible()
        among = self.decoder.among(visible)

        def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            self.cache[layer][:, number, :, :size] = torch.stack([keys, values]).transpose(1, 2)
            return among(layer, queries, keys, values)

        embeddings, positions = tree.inputs(self.network, encoded)
        rows: dict[int, Row] = {}
        for path, draft in zip(tree.paths, drafts, strict=True):
            tip = path[-1]
            rows.setdefault(tip, Row(np.pad(visible[tip], (0, most - size)), int(positions[0, tip]), [])).drafts.append(
                draft
            )
        self.lanes.append(Lane(list(rows.values()), size, most, drafts))
        tips = torch.tensor(list(rows), device=self.network.device)
        self._advance(self.lanes[-1:], self.decoder(embeddings, positions, attend, tips))

    def _unpack(self) -> None:
        """Give each row its own lane, once reading past the others' long replies costs more than a copied prefix."""
        rows = [(number, row) for number, lane in enumerate(self.lanes) for row in lane.rows]
        paths = [np.flatnonzero(row.visible) for _, row in rows]
        longest, height = max(map(len, paths)), max(len(lane.rows) for lane in self.lanes)
        needs = [
            len(path) + sum(d.limit - len(d.tokens) + 1 for d in row.drafts)
            for path, (_, row) in zip(paths, rows, strict=True)
        ]
        now = len(self.lanes) * max(lane.used for lane in self.lanes) * (SLOT_COST + height)
        if 2 * len(rows) * longest * (SLOT_COST + 1) > now or len(rows) * max(needs) > self.max_slots:
            return
        lane_of = torch.tensor([[number] for number, _ in rows])
        slot_of = torch.from_numpy(np.stack([np.pad(path, (0, longest - len(path))) for path in paths]))
        for layer, old in enumerate(self.cache):
            self.cache[layer] = old[:, lane_of, :, slot_of].permute(2, 0, 3, 1, 4).contiguous()
        finished = [draft for lane in self.lanes for draft in lane.drafts if draft.reply]
        self.lanes = [
            Lane([Row(np.arange(most) < len(path), row.position, row.drafts)], len(path), most, row.drafts)
            for (_, row), path, most in zip(rows, paths, needs, strict=True)
        ]
        self.lanes[0].drafts = self.lanes[0].drafts + finished

    def _step(self) -> None:
        """Run each row's latest token, and draw the next."""
        lanes, decoder = self.lanes, self.decoder
        slots = self._reserve(len(lanes), max(lane.used + len(lane.rows) for lane in lanes))
        height = max(len(lane.rows) for lane in lanes)
        visible = np.zeros((len(lanes), height, slots), bool)
        visible[..., 0] = True  # a padding row must see something, or its softmax is NaN
        places = []
        for number, lane in enumerate(lanes):
            for rank, row in enumerate(lane.rows):
                row.visible[lane.used] = True
                row.position += 1
                places.append((number, rank, lane.used, row.position, row.drafts[0].tokens[-1]))
                lane.used += 1
                visible[number, rank, : lane.used] = row.visible[: lane.used]
        lane_of, rank_of, slot_of, positions, tokens = torch.tensor(places, device=self.network.device).T
        attention = decoder.attention(visible)
        padded = self.cache[0].new_zeros(len(lanes), height, decoder.heads, decoder.width)

        def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            all_keys, all_values = self.cache[layer][:, : len(lanes)]
            all_keys[lane_of, :, slot_of] = keys
            all_values[lane_of, :, slot_of] = values
            padded[lane_of, rank_of] = queries
            return attention(padded, all_keys, all_values)[lane_of, rank_of]

        self._advance(lanes, decoder(decoder.text.embed_tokens(tokens), positions.expand(3, -1), attend))

    def _advance(self, lanes: list[Lane], logits: Tensor) -> None:
        rows = [row for lane in lanes for row in lane.rows]
        drafts = [draft for row in rows for draft in row.drafts]
        advance(drafts, [number for number, row in enumerate(rows) for _ in row.drafts], logits, self.network)
        for lane in lanes:
            lane.rows = [branch for row in lane.rows for branch in _fork(row)]

    def _retire(self, number: int) -> list[Draft]:
        """Move the last lane into the gap, so that the lanes in use are always the first ones."""
        done, last = self.lanes[number], self.lanes.pop()
        if done is not last:
            self.lanes[number] = last
            for layer in self.cache:
                layer[:, number, :, : last.used] = layer[:, len(self.lanes), :, : last.used]
        return done.drafts


def _most(tree: Tree, drafts: list[Draft]) -> int:
    return len(tree.tokens) + sum(draft.limit for draft in drafts)


def _fork(row: Row) -> list[Row]:
    branches: dict[int, list[Draft]] = {}
    for draft in row.drafts:
        if draft.reply is None:
            branches.setdefault(draft.tokens[-1], []).append(draft)
    return [
        Row(row.visible.copy() if i else row.visible, row.position, drafts)
        for i, drafts in enumerate(branches.values())
    ]
