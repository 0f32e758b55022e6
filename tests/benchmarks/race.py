"""Timing our side of a workload beside its peers."""

from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from statistics import median

import torch

from mmverify_utils.models.local import kernels
from tests import llama_server
from tests.benchmarks import peers
from tests.benchmarks.ours import timed

SERVERS = {"bf16": "llama-server", "q8_0": "llama-server 8-bit"}


class Race:
    def __init__(self, network, rounds, precisions):
        self.rounds, self.precisions, self.seeds = rounds, precisions, count(1000)
        self.operations = 0  # in the frozen linear layers that our side has run
        x, weight = (torch.randn(rows, 1024).to(network.device, network.dtype) for rows in (1024, 2048))
        layer = kernels.Frozen(weight)
        # Operations a second in the fastest large matrix product.
        self.peak = 2 * 1024 * 1024 * 2048 / min(timed(lambda: layer(x)[0, 0].item())[0] for _ in range(60))
        forward = kernels.Frozen.forward

        def counted(layer, x):
            if not (layer.packed and x.requires_grad and torch.is_grad_enabled()):  # that call comes back through here
                self.operations += 2 * x.numel() * layer.matrix.shape[0]
            return forward(layer, x)

        kernels.Frozen.forward = counted

    @contextmanager
    def servers(self, workload, size, context, name="smolvlm"):
        """The URL and the slots of a llama-server in each precision, by its name in the table."""
        slots, arguments = peers.llama_settings(workload, size)
        serve = partial(llama_server.serving, llama_server.NATIVE, slots=slots, context=context, extra_args=arguments)
        with ExitStack() as stack:
            yield {SERVERS[p]: (stack.enter_context(serve(p, name=name)), slots) for p in self.precisions}

    def __call__(self, workload, size, sides, draw, slack=0.0):
        """Rows of the table. Each side is a function of the problems, and "ours" is one of them.

        A round runs every side once, on the same new problems. A side returns a count of its work, such as
        its tokens, and these may differ by the share `slack`.
        """
        self.operations, times, counts = 0, {name: [] for name in sides}, dict.fromkeys(sides, 0)
        for _ in range(self.rounds):
            problems = draw(next(self.seeds))
            for name, side in sides.items():
                seconds, made = timed(partial(side, problems))
                times[name].append(seconds)
                counts[name] += made
        for name, laps in times.items():
            print(f"{workload} {size}, {name}: {[round(lap, 1) for lap in laps]} s, count {counts[name]}", flush=True)
        assert max(counts.values()) <= (1 + slack) * min(counts.values()), "the sides did not do the same work"
        mine = times.pop("ours")
        share = self.operations / sum(mine) / self.peak
        for name, theirs in times.items():
            yield workload, name, median(mine), median(theirs), median(theirs) / median(mine), str(size), share
