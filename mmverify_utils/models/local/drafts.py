"""Replies in the making: how the next token is drawn, and when a reply is over."""

import random
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from mmverify_utils.models.calls import Reply, Request, Sampling
from mmverify_utils.models.local.kernels import send
from mmverify_utils.models.local.network import Network

BLOCK = 128


def draw(logits: Tensor, rows: Tensor, uniforms: Tensor, sampling: Sampling) -> Tensor:
    """One token for each of `rows`, by inverting its distribution at the matching number of `uniforms`."""
    if not sampling.temperature:
        return logits.max(-1).indices[rows]
    tokens = None
    if sampling.top_k or sampling.top_p < 1:
        logits, tokens = logits.topk(min(sampling.top_k or logits.shape[1], logits.shape[1]))
    weights = logits.to(torch.float32, copy=True).div_(sampling.temperature).softmax(-1)
    if sampling.top_p < 1:
        weights.masked_fill_(weights.cumsum(-1) - weights >= sampling.top_p, 0)
    # Find the block and then the token in it, which spares a running sum over the whole vocabulary.
    if spare := -weights.shape[1] % BLOCK:
        weights = functional.pad(weights, (0, spare))
    blocks = weights.view(len(weights), -1, BLOCK)
    block, uniforms = _invert(blocks.sum(-1)[rows], uniforms)
    chosen = block * BLOCK + _invert(blocks[rows, block], uniforms)[0]
    return chosen if tokens is None else tokens[rows, chosen]


def _invert(weights: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor]:
    """The bin in which each uniform number falls, and how far into it."""
    sums = weights.cumsum(-1)
    point = uniforms.clamp(0, 1 - 1e-6)[:, None] * sums[:, -1:]
    found = torch.searchsorted(sums, point, right=True)
    return found[:, 0], (1 - (sums.gather(1, found) - point) / weights.gather(1, found))[:, 0]


class Draft:
    """Its random numbers come from its request alone, so a reply does not depend on the rest of the batch."""

    def __init__(self, owner: int, request: Request, room: int) -> None:
        self.owner, self.request = owner, request
        self.limit = min(request.sampling.max_tokens, room)
        self._random, self._uniforms = random.Random(request.key), list[float]()
        self.tokens: list[int] = []
        self.p_yes: float | None = None
        self.decided = False
        self.reply: Reply | None = None

    def uniforms(self, count: int) -> list[float]:
        """The random numbers for its next tokens. Looking ahead does not use them up."""
        end = len(self.tokens) + count
        self._uniforms += [self._random.random() for _ in range(len(self._uniforms), end)]
        return self._uniforms[len(self.tokens) : end]

    def write(self, token: int, p_yes: float | None, network: Network) -> None:
        self.tokens.append(token)
        if p_yes is not None and self.request.sampling.verdict:
            decides = any(token in spellings for spellings in network.verdict_tokens)
            if decides or not self.decided:
                self.p_yes, self.decided = round(p_yes, 6), decides
        if token in network.ends:
            self.reply = Reply(self._text(network), len(self.tokens), "stop", self.p_yes)
        elif (
            self.request.sampling.one_line
            and "\n" in network.tokenizer.decode([token])
            and "\n" in (line := self._text(network)).lstrip()
        ):
            end = line.index("\n", len(line) - len(line.lstrip())) + 1
            self.reply = Reply(line[:end], len(self.tokens), "line", self.p_yes)
        elif len(self.tokens) >= self.limit:
            self.reply = Reply(self._text(network), len(self.tokens), "length", self.p_yes)

    def _text(self, network: Network) -> str:
        text = network.tokenizer.decode(self.tokens, skip_special_tokens=True)
        return text.lstrip() if len(self.request.turns) % 2 else text


class Turn(NamedTuple):
    draft: Draft
    row: int  # of the logits for its next token; those after each token of `guess` follow
    guess: Sequence[int] = ()


def advance(turns: Sequence[Turn], logits: Tensor, network: Network) -> list[list[int]]:
    """Give each draft its next token, and one more for each that was guessed right. Returns the new tokens.

    The drafts share temperature, top_p and top_k.
    """
    sampling, device = turns[0].draft.request.sampling, logits.device
    rows = send([row + ahead for _, row, guess in turns for ahead in range(1 + len(guess))], device)
    uniforms = send([number for draft, _, guess in turns for number in draft.uniforms(1 + len(guess))], device)
    columns = [draw(logits, rows, uniforms, sampling).float()]  # float32 is exact up to 16 million
    if any(turn.draft.request.sampling.verdict for turn in turns) and all(network.verdict_tokens):
        yes, no = (logits[:, send(spellings, device)].float().logsumexp(-1) for spellings in network.verdict_tokens)
        columns.append((yes - no).sigmoid()[rows])
    # This is a step's only copy to the host, and so its only wait for a GPU.
    drawn, written = iter(torch.stack(columns, 1).tolist()), []
    for draft, _, guess in turns:
        before = len(draft.tokens)
        for guessed, (token, *p_yes) in zip([*guess, None], list(islice(drawn, 1 + len(guess))), strict=True):
            draft.write(int(token), p_yes[0] if p_yes else None, network)
            if draft.reply or token != guessed:
                break
        written.append(draft.tokens[before:])
    return written
