"""Time each workload beside its peers, in turn and from cold pictures, and write runs/bench.csv."""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import torch

from mmverify_utils.models.host import Machine
from mmverify_utils.models.spec import Hardware
from mmverify_utils.profile import load_settings
from tests import llama_server
from tests.benchmarks import ours, peers, trained
from tests.benchmarks.grading import grading
from tests.benchmarks.ours import Size
from tests.benchmarks.race import Race

SHORT, LONG = Size(8, 40), Size(1, 400)


def fixed_length(workload, size, race, local):
    """The untrained model, with every reply run to its limit, so that all sides make the same number of tokens."""
    network, warm = local.network, Size(1, 4, 2)
    context = 256 + (3 if workload == "both" else 2) * size.tokens
    with patch.object(network, "ends", set()), race.servers(workload, size, context) as servers:
        sides = {"ours": partial(ours.run, workload, local, network.spec)}
        for name, at in servers.items():
            sides[name] = partial(peers.on_server, workload, peers.LlamaServer(*at), network.spec)
        if workload == "sample":
            sides["transformers.generate"] = partial(peers.generate, network)
        for side in sides.values():
            side(warm, warm.draw(0))
        yield from race(workload, size, {name: partial(side, size) for name, side in sides.items()}, size.draw)


def training(size, batch, race, local):
    network, warm = local.network, Size(1, 40, 1)
    sides = {
        "ours": partial(ours.train, network.spec, hardware=network.hardware),
        "trl.SFTTrainer": partial(peers.sft, network, batch=batch),
    }
    for side in sides.values():
        side(warm, warm.draw(0))
    return race("train", size, {name: partial(side, size) for name, side in sides.items()}, size.draw)


WORKLOADS = {
    "sample": partial(fixed_length, "sample", SHORT),
    "sample-8": partial(fixed_length, "sample", Size(8, 40, 8)),
    "sample-long": partial(fixed_length, "sample", LONG),
    "search": partial(fixed_length, "search", SHORT),
    "search-long": partial(fixed_length, "search", LONG),
    "verify": partial(fixed_length, "verify", SHORT),
    "verify-long": partial(fixed_length, "verify", LONG),
    "both": partial(fixed_length, "both", Size(8, 400)),
    "tabmwp": trained.tabmwp,
    "check": trained.check,
    "train": partial(training, Size(8, 40, 4), 2),
    "train-long": partial(training, Size(1, 400, 4), 1),
    "grade": lambda *_: grading(),
}
COLUMNS = ["workload", "peer", "ours_s", "peer_s", "ratio", "size", "share_of_peak"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
parser.add_argument("--rounds", type=int, default=3, help="the median of this many is reported")
parser.add_argument("--dtype", default="auto", help="for our side, `generate` and TRL")
parser.add_argument("--precisions", nargs="*", default=["bf16"], choices=llama_server.PRECISIONS, help="llama-server's")
args = parser.parse_args()
Path("runs").mkdir(exist_ok=True)
with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cold:
    os.environ["MMVERIFY_CACHE"] = cold
    local = Machine(Path(), Hardware(dtype=args.dtype), {}, 0).local(load_settings("smoke").student)
    race, rows = Race(local.network, args.rounds, args.precisions if llama_server.NATIVE.exists() else []), []
    print(f"{local.network.dtype}, {torch.get_num_threads()} threads; peak {race.peak / 1e9:.0f} GFLOP/s", flush=True)
    for name in args.workloads:
        rows += WORKLOADS[name](race, local)
        table = pd.DataFrame(rows, columns=COLUMNS).round(2)
        table.to_csv("runs/bench.csv", index=False)
print(table.to_string(index=False))
