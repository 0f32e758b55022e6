"""Fast sampling. A tree of prompts is prefilled once, and all the replies to it read those slots of the KV cache.

    slot     0   1   2   3   4   5   6
    token    2   +   3   =   5   6   .      one prompt, "2 + 3", and two replies, "= 5." and "= 6"
    readers  11  11  11  11  01  10  01     a bit for each reply that attends to the slot

A row is the replies whose tokens are the same so far. So a prefix is never copied, and samples share one row until
their tokens differ. When a tree's replies have finished, its slots go to the next tree.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mmverify_utils.models.local.decoder import Decoder
from mmverify_utils.models.local.drafts import Draft, Turn, advance
from mmverify_utils.models.local.guesses import Guesser
from mmverify_utils.models.local.kernels import send
from mmverify_utils.models.local.kv_cache import KVCache, TreeSlots
from mmverify_utils.models.local.tree import Tree
from mmverify_utils.models.local.vision import Encoded

FIRST_LENGTH = 256  # tokens in a reply, until some have finished
SPARE = 64  # tokens in a step; with fewer, it mostly waits for the weights, and guesses cost little
PAGE = 16  # slots that a row takes at a time, since a CPU reads neighbouring ones faster


class Prompts(NamedTuple):
    tree: Tree
    encoded: Encoded | None
    drafts: list[Draft]  # one for each of the tree's paths


@dataclass
class Row:
    drafts: dict[int, Draft]  # by their bits
    tokens: list[int]  # from the start of the prompt
    shift: int  # a token's position less its index, since a picture may take fewer positions than tokens
    page: list[int] = field(default_factory=list)  # slots that are taken, and still empty
    guess: list[int] = field(default_factory=list)


@dataclass(eq=False)
class Group:
    """The replies to one tree, while they are being written."""

    drafts: list[Draft]
    rows: list[Row]
    taken: list[int]
    slots: np.ndarray  # those that are filled
    readers: np.ndarray  # for each slot
    guesser: Guesser


class Sampler:
    def __init__(self, decoder: Decoder, max_rows: int, max_slots: int) -> None:
        self.decoder, self.network, self.device = decoder, decoder.network, decoder.network.device
        self.max_rows, self.cache = max_rows, KVCache(decoder, max_slots)
        self.groups: list[Group] = []
        self.finished, self.written = 1, FIRST_LENGTH  # replies, and the tokens in them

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
                while len(self.groups) > 1 and self.cache.used + PAGE * len(self.rows) > self.cache.limit:
                    # The group with the fewest rows makes the least use of its memory.
                    yield self._retire(min(self.groups, key=lambda group: len(group.rows)))
                self._step()
            for group in [group for group in self.groups if not group.rows]:
                yield self._retire(group)

    def _has_room(self, waiting: Prompts) -> bool:
        """Nothing is held in reserve, so allow for every reply to fork, and to grow as long as those so far."""
        busy, typical = [draft for row in self.rows for draft in row.drafts.values()], self.written // self.finished
        to_come = sum(PAGE + max(0, min(d.limit, typical) - len(d.tokens)) for d in busy + waiting.drafts)
        fits = self.cache.used + len(waiting.tree.tokens) + to_come <= self.cache.limit
        return not busy or (fits and len(busy) < self.max_rows)

    def _prefill(self, tree: Tree, encoded: Encoded | None, drafts: list[Draft]) -> None:
        """Run a tree's prompts into the cache, and draw each reply's next token."""
        embeddings, positions = tree.inputs(self.network, encoded)
        slots, readers, guesser = self.cache.take(len(tree.tokens)), np.zeros(len(tree.tokens), np.int32), Guesser()
        rows: dict[int, Row] = {}  # by the last nodes of their paths
        for index, (path, draft) in enumerate(zip(tree.paths, drafts, strict=True)):
            tokens, last = [tree.tokens[node] for node in path], path[-1]
            guesser.note(tokens, start=int(np.count_nonzero(readers[path])))
            rows.setdefault(last, Row({}, tokens, int(positions[0, last]) + 1 - len(path))).drafts[1 << index] = draft
            readers[path] |= 1 << index
        self.groups.append(Group(drafts, list(rows.values()), list(slots), np.array(slots), readers, guesser))
        attend = self.cache.filling(slots, self.decoder.among(tree.visible()))
        self._advance(self.groups[-1:], self.decoder(embeddings, positions, attend, send(list(rows), self.device)))

    def _step(self) -> None:
        """Run each row's latest token and its guess, and draw what follows."""
        most = SPARE // len(self.rows) - 1
        slots, trees = [], []
        inputs: list[tuple[int, int]] = []  # positions and tokens
        for group in self.groups:
            new, bits = [], []
            for row in group.rows:
                row.guess = group.guesser.guess(row.tokens, most)
                running = [row.tokens[-1], *row.guess]
                inputs += enumerate(running, row.shift + len(row.tokens) - 1)
                new += self._next_slots(group, row, len(running))
                bits += [sum(row.drafts)] * len(running)
            group.slots, group.readers = np.append(group.slots, new), np.append(group.readers, bits)
            slots += new
            trees.append(TreeSlots(group.slots, group.readers, len(new)))
        positions, tokens = send(inputs, self.device).T
        attend = self.cache.filling(slots, self.cache.attending(trees))
        logits = self.decoder(self.decoder.text.embed_tokens(tokens), positions.expand(3, -1), attend)
        self._advance(self.groups, logits)

    def _next_slots(self, group: Group, row: Row, count: int) -> list[int]:
        if len(row.page) < count:
            page = self.cache.take(max(PAGE, count))
            row.page += page
            group.taken += page
        slots, row.page = row.page[:count], row.page[count:]
        return slots

    def _advance(self, groups: list[Group], logits: Tensor) -> None:
        turns, first = [], 0
        for row in (row for group in groups for row in group.rows):
            turns += [Turn(draft, first, row.guess) for draft in row.drafts.values()]
            first += 1 + len(row.guess)
        written = dict(zip((turn.draft for turn in turns), advance(turns, logits, self.network), strict=True))
        lengths = [len(draft.tokens) for draft in written if draft.reply]
        self.finished, self.written = self.finished + len(lengths), self.written + sum(lengths)
        for group in groups:
            _drop_wrong_guesses(group, written)
            group.rows = [branch for row in group.rows for branch in _fork(row, written, group.guesser)]

    def _retire(self, group: Group) -> list[Draft]:
        self.groups.remove(group)
        self.cache.give_back(group.taken)
        return group.drafts


def _drop_wrong_guesses(group: Group, written: dict[Draft, list[int]]) -> None:
    """A guess's slot stays with the drafts that drew the same token. If none did, it is empty again."""
    end = len(group.slots)
    for row in reversed(group.rows):
        for ahead in range(len(row.guess), 0, -1):
            end -= 1
            group.readers[end] = sum(bit for bit, draft in row.drafts.items() if len(written[draft]) > ahead)
            if not group.readers[end]:
                row.page.insert(0, int(group.slots[end]))
        end -= 1  # its latest token
    kept = group.readers != 0
    group.slots, group.readers = group.slots[kept], group.readers[kept]


def _fork(row: Row, written: dict[Draft, list[int]], guesser: Guesser) -> list[Row]:
    alike: dict[tuple[int, ...], dict[int, Draft]] = {}  # by their new tokens
    for bit, draft in row.drafts.items():
        alike.setdefault(tuple(written[draft]), {})[bit] = draft
    branches: list[Row] = []
    for new, drafts in alike.items():
        tokens = [*row.tokens, *new]
        guesser.note(tokens, start=len(row.tokens))
        if unfinished := {bit: draft for bit, draft in drafts.items() if draft.reply is None}:
            branches.append(Row(unfinished, tokens, row.shift, [] if branches else row.page))
    return branches
