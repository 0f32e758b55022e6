"""What a reader could use instead, each at the best settings that we found for it."""

import base64
import io
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import repeat

import httpx2
import torch

from mmverify_utils.method import prompts
from mmverify_utils.models.calls import Reply
from mmverify_utils.models.local.kernels import free_memory
from tests.benchmarks import ours


def messages(turns, image):
    first = {"role": "user", "content": [image, {"type": "text", "text": turns[0]}]}
    rest = [
        {"role": "user" if i % 2 else "assistant", "content": [{"type": "text", "text": text}]}
        for i, text in enumerate(turns[1:])
    ]
    return [first, *rest]


@torch.inference_mode()
def generate(network, size, problems, trained=None):
    """One batch. Each picture is encoded once, before the prompts are repeated. A `trained` model ends its replies."""
    texts = [network.render([prompts.solve(problem)], True) for problem in problems]
    images = [[problem.picture.open()] for problem in problems]
    inputs = network.processor(
        text=texts, images=images, padding=True, padding_side="left", add_special_tokens=False, return_tensors="pt"
    )
    drawn = (trained or network.model).generate(
        **inputs.to(network.device, network.dtype),
        **{
            "do_sample": True,
            "temperature": ours.TEMPERATURE,
            "top_k": 0,
            "top_p": 1.0,
            "num_return_sequences": size.samples,
        },
        **{"min_new_tokens": 0 if trained else size.tokens, "max_new_tokens": size.tokens},
    )
    new = drawn[:, inputs["input_ids"].shape[1] :]
    return int((new != network.tokenizer.pad_token_id).sum()) if trained else new.numel()


class LlamaServer:
    """A Backend. It is driven so that the slots' prompt caches spare each picture a second encoding."""

    def __init__(self, url, slots, natural=False):
        """With `natural`, a reply may end before its limit."""
        self.homes, self.natural = {}, natural
        self.client, self.slots = httpx2.Client(base_url=url, timeout=900, trust_env=False), slots

    @staticmethod
    @cache
    def image(picture):
        picture.open().save(buffer := io.BytesIO(), "png", compress_level=1)
        return {
            "type": "image_url",
            "image_url": {"url": f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"},
        }

    def ask(self, group, slot):
        """The samples of one prompt are one request with `n`, for which the server runs the prompt once."""
        request = group[0][1]
        body = {
            "messages": messages(request.turns, self.image(request.picture)),
            "n": len(group),
            "max_tokens": request.sampling.max_tokens,
            "temperature": request.sampling.temperature,
            "samplers": ["temperature"] if request.sampling.temperature else ["top_k"],
            "top_k": 0 if request.sampling.temperature else 1,
            "ignore_eos": not self.natural,
            "cache_prompt": True,
            "id_slot": slot,
        }
        choices = self.client.post("chat/completions", json=body).raise_for_status().json()["choices"]
        assert self.natural or {choice["finish_reason"] for choice in choices} == {"length"}
        texts = [choice["message"]["content"] for choice in choices]
        return [
            (i, Reply(text, self.count(text) if self.natural else body["max_tokens"]))
            for (i, _), text in zip(group, texts, strict=True)
        ]

    def count(self, text):
        """With the end token. The server's own count is that of one choice."""
        return 1 + len(
            self.client.post(self.client.base_url.join("/tokenize"), json={"content": text}).json()["tokens"]
        )

    def generate(self, requests, adapter):
        problems = {}
        for i, request in enumerate(requests):
            problems.setdefault(request.picture, {}).setdefault(request.turns, []).append((i, request))
        groups = [group for prompts in problems.values() for group in prompts.values()]
        with ThreadPoolExecutor(self.slots) as pool:
            # One problem's long replies are faster side by side, although each slot then encodes the picture.
            if len(problems) == 1 or len(groups[0]) > 3:
                yield from pool.map(self.ask, groups, repeat(-1))
            else:
                yield from pool.map(self.in_turn, problems, problems.values())

    def in_turn(self, picture, prompts):
        home = self.homes.setdefault(picture, len(self.homes) % self.slots)
        return [pair for group in prompts.values() for pair in self.ask(group, home)]


def on_server(workload, server, spec, size, problems):
    """A search takes four problems at a time. With more, they push each other's pictures out of the slots."""
    most = 4 if workload == "search" else len(problems)
    server.homes.clear()
    return sum(ours.run(workload, server, spec, size, problems[i : i + most]) for i in range(0, len(problems), most))


def sft(network, size, problems, batch):
    """The same examples, LoRA layers and precision, with the loss on replies only, and no recomputation."""
    import datasets
    import peft
    import trl

    rows = [
        {"images": [e.picture.open()], "prompt": chat[:-1], "completion": chat[-1:]}
        for e in ours.examples(size, problems)
        for chat in [messages(e.turns, {"type": "image", "text": None})]
    ]
    rank = ours.TRAINING.rank
    lora = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=r".*(text|language)_model\..*_proj")
    with tempfile.TemporaryDirectory() as folder:
        config = trl.SFTConfig(
            folder,
            **{"num_train_epochs": 1, "per_device_train_batch_size": batch, "max_length": None, "learning_rate": 8e-4},
            **{"use_cpu": network.device.type == "cpu", "bf16": network.dtype == torch.bfloat16},
            **{"gradient_checkpointing": network.hardware.gradient_checkpointing, "dataloader_pin_memory": False},
            **{"save_strategy": "no", "logging_strategy": "no", "report_to": "none", "disable_tqdm": True},
        )
        data = datasets.Dataset.from_list(rows)
        trainer = trl.SFTTrainer(
            network.twin(), config, train_dataset=data, processing_class=network.processor, peft_config=lora
        )
        trainer.train()
        free_memory()  # as our side does, so that neither starts in memory that the other has paid for
        return len(trainer.train_dataset)


def llama_settings(workload, size):
    """Slots, and the server's arguments."""
    threads = ["--threads", str(torch.get_num_threads()), "--threads-batch", str(torch.get_num_threads())]
    if workload in ("sample", "tabmwp") and size.problems > 1:
        return 4 * size.samples, [*threads, "--kv-unified", "--cache-ram", "0"]
    if workload == "both":
        return 4 * size.samples, [*threads, "--cache-ram", "0"]
    if workload in ("verify", "check") and size.tokens < 400:
        return size.problems, [*threads, "--cache-ram", "0"]
    return size.samples, threads + ["--cache-ram", "0"] * (workload != "search")
