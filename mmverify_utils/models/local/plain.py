"""The plain path: transformers' own processor, `generate` and loss, for any other model on the Hub."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig

from mmverify_utils.models.calls import Example, Reply, Request
from mmverify_utils.models.local.drafts import Draft, Turn, advance
from mmverify_utils.models.local.network import Network
from mmverify_utils.problems.problem import Picture


def inputs(
    network: Network, turns: Sequence[str], picture: Picture | None, closed: bool = False, copies: int = 1
) -> Any:
    images = {"images": [[picture.open()]] * copies} if picture else {}
    text = [network.render(turns, bool(picture), closed)] * copies
    batch = network.processor(text=text, add_special_tokens=False, return_tensors="pt", **images)
    return {
        name: value.to(network.device, network.dtype if value.is_floating_point() else None)
        for name, value in batch.items()
    }


def labelled(network: Network, example: Example) -> dict[str, Tensor]:
    batch = inputs(network, example.turns, example.picture, closed=True)
    ids = batch["input_ids"]
    prompt = inputs(network, example.prompt, example.picture)["input_ids"]
    start, end = network.reply_span(prompt[0].tolist(), ids[0].tolist())
    batch["labels"] = torch.full_like(ids, -100)
    batch["labels"][:, start:end] = ids[:, start:end]
    return batch


def generate(
    network: Network, model: Any, requests: dict[int, Request], max_rows: int
) -> Iterator[list[tuple[int, Reply]]]:
    """A batch is the samples of one prompt, so it needs no padding."""
    prompts: dict[tuple[Any, ...], list[int]] = {}
    for owner, request in requests.items():
        prompts.setdefault((request.turns, request.picture), []).append(owner)
    for (turns, picture), owners in prompts.items():
        for start in range(0, len(owners), max_rows):
            chunk = owners[start : start + max_rows]
            batch = inputs(network, turns, picture, copies=len(chunk))
            room = network.context - batch["input_ids"].shape[1]
            drafts = [Draft(owner, requests[owner], room) for owner in chunk]
            if room > 0:
                _write(network, model, batch, drafts)
            yield [(draft.owner, draft.reply or Reply("", 0, "overflow")) for draft in drafts]


def _write(network: Network, model: Any, batch: Any, drafts: list[Draft]) -> None:
    end = min(network.ends, default=0)

    def choose(_: Tensor, logits: Tensor) -> Tensor:
        """Leave `generate` only the tokens that the drafts drew, so both paths sample alike."""
        if turns := [Turn(draft, row) for row, draft in enumerate(drafts) if draft.reply is None]:
            advance(turns, logits, network)
        tokens = torch.tensor([end if draft.reply else draft.tokens[-1] for draft in drafts], device=logits.device)
        return torch.full_like(logits, -torch.inf).scatter_(1, tokens[:, None], 0)

    limit = max(draft.limit for draft in drafts)
    settings = GenerationConfig(
        do_sample=False, repetition_penalty=1.0, max_new_tokens=limit, eos_token_id=end, pad_token_id=end
    )
    model.generate(**batch, generation_config=settings, logits_processor=[choose])
