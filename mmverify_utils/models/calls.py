"""What is asked of a model, and what comes back."""

import hashlib
import json
import re
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Protocol

from mmverify_utils.problems.problem import Picture

_MARKUP = re.compile(r"<(?=[|｜/]?[^\W\d][\w▁-]*[|｜]?>)")


def digest(value: object) -> str:
    """A hash of JSON data that is the same on every machine."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def defuse(text: str) -> str:
    """Keep `<image>` or `<|im_end|>` as text: a zero-width space stops a tokenizer reading it as a control token."""
    return _MARKUP.sub("<\u200b", text)


@dataclass(frozen=True, slots=True)
class Sampling:
    """Every field is always sent: Qwen2-VL ships top_k=1, which would make all N samples the same."""

    temperature: float = 0.0  # 0 is greedy
    max_tokens: int = 256
    top_p: float = 1.0
    top_k: int = 0  # 0 keeps every token
    one_line: bool = False  # stop at the end of the first line that has text; the reply keeps that newline
    verdict: bool = False  # also measure `Reply.p_yes`


@dataclass(frozen=True, slots=True)
class Request:
    """`turns` alternate user, assistant, user. A closing assistant turn is continued. The picture opens the first."""

    turns: tuple[str, ...]
    picture: Picture | None = None
    sampling: Sampling = Sampling()
    seed: int = 0
    index: int = 0  # which of the N samples this is

    @property
    def opening(self) -> str:
        """The closing assistant turn that the reply continues, if there is one."""
        return "" if len(self.turns) % 2 else self.turns[-1]

    def starting_with(self, opening: str) -> "Request":
        """The same request, with this opening in place of any that it has."""
        asked = self.turns if len(self.turns) % 2 else self.turns[:-1]
        return replace(self, turns=(*asked, opening))

    @property
    def key(self) -> str:
        s = self.sampling
        draw = [self.seed, self.index, s.top_p, s.top_k] if s.temperature else None
        picture = self.picture and self.picture.key
        return digest([self.turns, picture, float(s.temperature), s.max_tokens, s.one_line, s.verdict, draw])

    @property
    def random_seed(self) -> int:
        """31 bits, which every server accepts."""
        return int(self.key[:8], 16) >> 1


@dataclass(frozen=True, slots=True)
class Reply:
    """`finish` is `stop` (the model ended its turn), `line` (see `one_line`), `length`, `refused` or `overflow`.

    `text` is the new text alone, with any thinking inline as `<think>…</think>`. It is empty when the model refused
    or the prompt overflowed its context. `p_yes` is P(Yes) / (P(Yes) + P(No)) at the last Yes or No that the model
    wrote, or else at its last token; it is None where a server gives no such probabilities.
    """

    text: str
    tokens: int
    finish: Literal["stop", "line", "length", "refused", "overflow"] = "stop"
    p_yes: float | None = None


@dataclass(frozen=True, slots=True)
class Example:
    """A conversation whose closing assistant turn is trained on, except for the `opening` that it starts with."""

    turns: tuple[str, ...]
    picture: Picture | None = None
    opening: str = ""

    @property
    def prompt(self) -> tuple[str, ...]:
        """The turns of the request that the example teaches a model to answer."""
        return (*self.turns[:-1], self.opening) if self.opening else self.turns[:-1]


Batches = Generator[list[tuple[int, Reply]], None, None]


class Backend(Protocol):
    """What answers the requests that the store lacks."""

    def generate(self, requests: Sequence[Request], adapter: Path | None) -> Batches:
        """Yield (position in `requests`, reply) pairs as they finish, in any order. Each yield is stored at once.

        `adapter` is a peft folder, named after the digest of its weights. A call that fails is never yielded.
        """
        ...
