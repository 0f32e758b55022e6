"""Fast sampling. A tree of prompts is prefilled once, and all the replies to it read those slots of the KV cache.

    slot     0   1   2   3   4   5   6
    token    2   +   3   =   5   6   .      one prompt, "2 + 3", and two replies, "= 5." and "= 6"
    readers  11  11  11  11  01  10  01     a bit for each reply that attends to the slot

A row is the replies whose tokens are the same so far. So a prefix is never copied, and samples share one row until
their tokens differ. When a tree's replies have finished, its slots go to the next tree.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mmverify_utils.models.local.decoder import Decoder
from mmverify_utils.models.local.drafts import Draft, advance
from mmverify_utils.models.local.kernels import send
from mmverify_utils.models.local.kv_cache import KVCache, Reading
from mmverify_utils.models.local.tree import Tree
from mmverify_utils.models.local.vision import Encoded

FIRST_GUESS = 256  # tokens in a reply, until some have finished
PAGE = 16  # slots that a row takes at a time, since a CPU reads neighbouring ones faster


class Prompts(NamedTuple):
    tree: Tree
    encoded: Encoded | None
    drafts: list[Draft]  # one for each of the tree's paths


@dataclass
class Row:
    drafts: dict[int, Draft]  # by their bits
    position: int  # of the latest token that has been run
    page: list[int]  # slots that are taken, and still empty


@dataclass(eq=False)
class Group:
    """The replies to one tree, while they are being written."""

    drafts: list[Draft]
    rows: list[Row]
    taken: list[int]
    slots: np.ndarray  # those that are filled
    readers: np.ndarray  # for each slot


class Sampler:
    def __init__(self, decoder: Decoder, max_rows: int, max_slots: int) -> None:
        self.decoder, self.network, self.device = decoder, decoder.network, decoder.network.device
        self.max_rows, self.cache = max_rows, KVCache(decoder, max_slots)
        self.groups: list[Group] = []
        self.finished, self.written = 1, FIRST_GUESS  # replies, and the tokens in them

    @property
    def rows(self) -> list[Row]:
        return [row for group in self.groups for row in group.rows]

    @torch.inference_mode()
    def run(self, queue: Iterator[Prompts]) -> Iterator[list[Draft]]:
        """Yield each tree's drafts as they leave the cache. One with no reply was evicted, and can be resumed."""
        waiting = next(queue, None)
        while waiting or self.groups:
            if waiting and self._has_room(waiting):
                self._prefill(*waiting)
                waiting = next(queue, None)
            else:
                while len(self.groups) > 1 and self._is_full():
                    # The group with the fewest rows makes the least use of its memory.
                    yield self._retire(min(self.groups, key=lambda group: len(group.rows)))
                self._step()
            for group in [group for group in self.groups if not group.rows]:
                yield self._retire(group)

    def _has_room(self, waiting: Prompts) -> bool:
        """Nothing is held in reserve, so allow for every reply to fork, and to grow as long as those so far."""
        busy, typical = [draft for row in self.rows for draft in row.drafts.values()], self.written // self.finished
        to_come = sum(max(0, min(draft.limit, typical) - len(draft.tokens)) for draft in busy + waiting.drafts)
        fits = self.cache.used + len(waiting.tree.tokens) + to_come <= self.cache.limit
        return not busy or (fits and len(busy) < self.max_rows)

    def _is_full(self) -> bool:
        return self.cache.used + PAGE * sum(not row.page for row in self.rows) > self.cache.limit

    def _prefill(self, tree: Tree, encoded: Encoded | None, drafts: list[Draft]) -> None:
        """Run a tree's prompts into the cache, and draw each reply's next token."""
        embeddings, positions = tree.inputs(self.network, encoded)
        slots, readers = self.cache.take(len(tree.tokens)), np.zeros(len(tree.tokens), np.int32)
        rows: dict[int, Row] = {}  # by the last nodes of their paths
        for index, (path, draft) in enumerate(zip(tree.paths, drafts, strict=True)):
            rows.setdefault(path[-1], Row({}, int(positions[0, path[-1]]), [])).drafts[1 << index] = draft
            readers[path] |= 1 << index
        self.groups.append(Group(drafts, list(rows.values()), list(slots), np.array(slots), readers))
        attend = self.cache.filling(slots, self.decoder.among(tree.visible()))
        self._advance(self.groups[-1:], self.decoder(embeddings, positions, attend, send(list(rows), self.device)))

    def _step(self) -> None:
        """Run each row's latest token, and draw the next."""
        slots, readings, latest = [], [], []
        for group in self.groups:
            new, bits = [self._next_slot(group, row) for row in group.rows], [sum(row.drafts) for row in group.rows]
            group.slots, group.readers = np.append(group.slots, new), np.append(group.readers, bits)
            slots += new
            readings.append(Reading(group.slots, group.readers, bits))
        for row in self.rows:
            row.position += 1
            latest.append((next(iter(row.drafts.values())).tokens[-1], row.position))
        tokens, positions = send(latest, self.device).T
        attend = self.cache.filling(slots, self.cache.attending(readings))
        logits = self.decoder(self.decoder.text.embed_tokens(tokens), positions.expand(3, -1), attend)
        self._advance(self.groups, logits)

    def _next_slot(self, group: Group, row: Row) -> int:
        if not row.page:
            row.page = self.cache.take(PAGE)
            group.taken += row.page
        return row.page.pop(0)

    def _advance(self, groups: list[Group], logits: Tensor) -> None:
        rows = [row for group in groups for row in group.rows]
        drafts = [draft for row in rows for draft in row.drafts.values()]
        advance(drafts, [number for number, row in enumerate(rows) for _ in row.drafts], logits, self.network)
        lengths = [len(draft.tokens) for draft in drafts if draft.reply]
        self.finished, self.written = self.finished + len(lengths), self.written + sum(lengths)
        for group in groups:
            group.rows = [branch for row in group.rows for branch in _fork(row)]

    def _retire(self, group: Group) -> list[Draft]:
        self.groups.remove(group)
        self.cache.give_back(group.taken)
        return group.drafts


def _fork(row: Row) -> list[Row]:
    branches: dict[int, dict[int, Draft]] = {}
    for bit, draft in row.drafts.items():
        if draft.reply is None:
            branches.setdefault(draft.tokens[-1], {})[bit] = draft
    return [Row(drafts, row.position, [] if number else row.page) for number, drafts in enumerate(branches.values())]
