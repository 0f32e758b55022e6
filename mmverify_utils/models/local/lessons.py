"""Training examples as sequences, and the loss on one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmverify_utils.models.calls import Example
from mmverify_utils.models.local import plain
from mmverify_utils.models.local.backend import Local
from mmverify_utils.models.local.decoder import Decoder
from mmverify_utils.models.local.kernels import Frozen, send
from mmverify_utils.models.local.tree import Tree, grow, kin, tokenize
from mmverify_utils.progress import progress

CHUNK = 128  # rows whose logits are held at once: 80 MB in float32 for Qwen's 152,000 words


class Lessons:
    """A lesson is the examples that are trained on as one sequence. Only their positions are kept in memory."""

    def __init__(self, local: Local, examples: Sequence[Example], max_tokens: int) -> None:
        self.local, self.network, self.examples = local, local.network, examples
        self.limit = min(max_tokens, self.network.context)
        self.members: list[list[int]] = []
        self.sizes: list[int] = []
        with progress("reading the examples", len(examples)) as bar:
            for group in kin(examples):
                for members, size in self._pack(group):
                    self.members.append(members)
                    self.sizes.append(size)
                bar.update(len(group))
        self.dropped = len(examples) - sum(map(len, self.members))

    def _pack(self, group: list[int]) -> list[tuple[list[int], int]]:
        if not self.network.fast:
            sizes = {i: plain.labelled(self.network, self.examples[i])["labels"].shape[1] for i in group}
            return [([i], size) for i, size in sizes.items() if size <= self.limit]
        fitting = {i: ids for i, (ids, _) in self._tokens(group).items() if len(ids) <= self.limit}
        trees = grow(self.examples[group[0]].picture, fitting, self.limit, len(group))
        return [(tree.owners, len(tree.tokens)) for tree in trees]

    def _tokens(self, members: list[int]) -> dict[int, tuple[list[int], int]]:
        """Each example's tokens up to its end token, and where its reply starts."""
        encoded, found = self.local.encode(self.examples[members[0]].picture), {}
        for i in members:
            example = self.examples[i]
            whole = tokenize(self.network, example.turns, encoded, closed=True)
            start, end = self.network.reply_span(tokenize(self.network, example.prompt, encoded), whole)
            found[i] = whole[:end], start
        return found

    def batch(self, lesson: int) -> dict[str, Any]:
        """`shift_labels` lists the tokens to predict, which is how Trainer counts a whole step's labels."""
        members = self.members[lesson]
        if not self.network.fast:
            inputs = plain.labelled(self.network, self.examples[members[0]])
            return {"inputs": inputs, "labels": inputs["labels"], "shift_labels": inputs["labels"][:, 1:]}
        tree, sources, targets = Tree(self.examples[members[0]].picture), [], []
        for i, (ids, start) in self._tokens(members).items():
            tree.add(ids, i)
            sources += tree.paths[-1][start - 1 : -1]
            targets += ids[start:]
        return {
            "inputs": (tree, np.array(sources), np.array(targets)),  # as arrays, which Trainer leaves on the CPU
            "labels": torch.tensor(targets),
            "shift_labels": torch.tensor(targets),
        }


class CrossEntropy(torch.autograd.Function):
    """Summed over `labels`, each predicted from its row of `hidden` [row, width]. Labels may share a row.

    The gradient is worked out at once, a chunk of rows at a time, so no logits are kept for the backward pass.
    """

    @staticmethod
    def forward(context: Any, hidden: Tensor, head: Frozen, rows: Tensor, labels: Tensor) -> Tensor:
        """`rows` and `labels` are on the CPU, so that choosing a chunk's does not wait for a GPU."""
        losses, gradients = [], []
        buffer = hidden.new_empty(CHUNK, head.matrix.shape[0], dtype=torch.float32)  # [row, word]
        for start in range(0, len(hidden), CHUNK):
            inside = (rows >= start) & (rows < start + CHUNK)
            row, label = (send(part, hidden.device) for part in (rows[inside] - start, labels[inside]))
            logits = head(hidden[start : start + CHUNK])
            logs = buffer[: len(logits)].copy_(logits)
            torch.log_softmax(logs, -1, out=logs)
            losses.append(-logs[row, label].sum())
            ones = logs.new_ones(len(row))
            slopes = logs.exp_().mul_(logs.new_zeros(len(logs)).index_add_(0, row, ones)[:, None])
            gradients.append(head.transposed(logits.copy_(slopes.index_put_((row, label), -ones, accumulate=True))))
        context.save_for_backward(torch.cat(gradients))
        return torch.stack(losses).sum()

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor, None, None, None]:
        return context.saved_tensors[0] * scale, None, None, None


class Loss(torch.nn.Module):
    """A lesson's summed loss over the step's label count. Its parameters, and so its checkpoints, are the adapter's."""

    def __init__(self, local: Local, model: Any) -> None:
        super().__init__()
        self.adapter = torch.nn.ParameterList(p for p in model.parameters() if p.requires_grad)
        self.local, self._model = local, [model]  # in a list, so that the frozen weights are not ours
        self.decoder = Decoder(local.network, model, training=True) if local.network.fast else None
        if not self.decoder and local.network.hardware.gradient_checkpointing:
            # Older releases of transformers have only the second name.
            getattr(model.train(), "activation_checkpointing_enable", model.gradient_checkpointing_enable)()

    def forward(self, inputs: Any, shift_labels: Tensor, num_items_in_batch: Tensor, **_: Any) -> dict[str, Tensor]:
        if self.decoder:
            tree, sources, targets = inputs
            nodes, rows = torch.from_numpy(sources).unique(return_inverse=True)
            embeddings, positions = tree.inputs(self.local.network, self.local.encode(tree.picture))
            attend = self.decoder.among(tree.visible())
            hidden = self.decoder.hidden(embeddings, positions, attend, send(nodes, embeddings.device))
            total = CrossEntropy.apply(hidden, self.decoder.head, rows, torch.from_numpy(targets))
        else:
            total = self._model[0](**inputs, use_cache=False).loss * (shift_labels != -100).sum()
        return {"loss": total / num_items_in_batch}
