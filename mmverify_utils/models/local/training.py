"""LoRA SFT on transformers' Trainer, resumable from its latest whole checkpoint."""

import hashlib
import math
import random
import shutil
import time
from pathlib import Path
from typing import Any

import peft
import safetensors.torch
import torch
import transformers

from mmverify_utils.errors import UserError
from mmverify_utils.models.local.backend import Local
from mmverify_utils.models.local.lessons import Lessons, Loss
from mmverify_utils.models.model import Adapter, Job
from mmverify_utils.progress import progress

WHOLE = "whole"  # marks a checkpoint that a kill did not cut short
CARD = """---
base_model: {name}
library_name: peft
tags: [lora, mm-verify]
---

# A LoRA adapter for {name}

Trained by mmverify-notebooks, a reproduction of MM-Verify (arXiv 2502.13383), for research and teaching.

- Base revision: `{revision}`; 4-bit while training: {four_bit}. Continues from: {parent}.
- {examples} examples, {tokens} tokens, rank {rank}, learning rate {learning_rate}, seed {seed}.
- It adapts the language layers only, and expects the prompts of `mmverify_utils.method.prompts`.

Load it with `peft.PeftModel.from_pretrained(base_model, this_folder)`, or merge it with `mmverify merge`.
"""


def _targets(model: Any) -> dict[str, Any]:
    """The language model's linear layers. SGLang takes only a list of names, and those also match an image encoder."""
    decoder = model.get_decoder()
    path = next(name for name, module in model.named_modules() if module is decoder)
    names = {name.rpartition(".")[2] for name, module in decoder.named_modules() if isinstance(module, torch.nn.Linear)}
    return {"target_modules": sorted(names), "exclude_modules": rf"(?!{path}\.).*"}


def trainable(local: Local, job: Job) -> Any:
    network, rank = local.network, job.training.rank
    targets = _targets(network.model)
    if job.parent:
        model = network.adapted(job.parent, trainable=True)
    else:
        transformers.set_seed(job.seed)
        config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, revision=job.spec.revision, **targets)
        model = peft.get_peft_model(network.twin(), config)
    vars(model.peft_config["default"]).update(targets)  # as they will be saved, even if the parent's were a pattern
    return model


def schedule(sizes: list[int], job: Job) -> list[int]:
    """The lessons in training order, in whole steps, so that it is the same for any number of processes."""
    wanted, order, seen = job.tokens or job.training.epochs * sum(sizes), list[int](), 0
    shuffler = random.Random(job.seed)
    while True:
        for lesson in shuffler.sample(range(len(sizes)), len(sizes)):
            if seen >= wanted and len(order) % job.training.batch == 0:
                return order
            order.append(lesson)
            seen += sizes[lesson]


class Watch(transformers.TrainerCallback):
    """Shows progress, stops on NaN, and asks for a checkpoint by the clock."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.saved = seconds, time.monotonic()

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.bar = progress("training", state.max_steps, state.global_step) if state.is_world_process_zero else None

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        due = torch.tensor(int(time.monotonic() - self.saved >= self.seconds), device=args.device)
        if args.world_size > 1:
            torch.distributed.broadcast(due, 0)  # the processes must save together
        control.should_save = bool(due)
        if self.bar is not None:
            self.bar.update()

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        if not math.isfinite(float(logs.get("loss", 0))):
            raise UserError(
                f"The training loss became {logs['loss']} at step {state.global_step}. Lower learning_rate."
            )

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.saved = time.monotonic()
        if args.world_size > 1:
            torch.distributed.barrier()
        if args.should_save:
            latest = Path(args.output_dir) / f"checkpoint-{state.global_step}"
            (latest / WHOLE).touch()
            for older in set(latest.parent.glob("checkpoint-*")) - {latest}:
                (older / WHOLE).unlink(missing_ok=True)
                shutil.rmtree(older)

    def on_train_end(self, *_: Any, **__: Any) -> None:
        if self.bar is not None:
            self.bar.close()


def train(local: Local, job: Job, adapters: Path) -> Adapter | None:
    """Train, and write the adapter under `adapters`. Of several processes, only the first returns it."""
    try:
        return _train(local, job, adapters)
    except torch.OutOfMemoryError:
        raise UserError(
            "Training ran out of memory. Set hardware.gradient_checkpointing=true and student.four_bit=true, "
            "or lower this stage's training.max_tokens. Finished work is kept."
        ) from None


def _train(local: Local, job: Job, adapters: Path) -> Adapter | None:
    network, training = local.network, job.training
    local.decoders.clear()
    lessons = Lessons(local, job.examples, training.max_tokens)
    if not lessons.members:
        raise UserError(
            f"All {len(job.examples)} examples are over {lessons.limit} tokens. Raise this stage's training.max_tokens."
        )
    order = schedule(lessons.sizes, job)
    arguments = transformers.TrainingArguments(
        str(job.folder),
        use_cpu=network.device.type == "cpu",
        seed=job.seed,
        num_train_epochs=1,
        train_sampling_strategy="sequential",
        per_device_train_batch_size=1,
        learning_rate=training.learning_rate,
        warmup_steps=0.05,
        optim="adamw_torch_fused",
        logging_steps=1,
        logging_nan_inf_filter=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        ddp_find_unused_parameters=False,
    )
    arguments._n_gpu = min(arguments.n_gpu, 1)  # or Trainer wraps one process in DataParallel
    if training.batch % arguments.world_size:
        raise UserError(
            f"training.batch is {training.batch}. Make it a multiple of the {arguments.world_size} processes."
        )
    arguments.gradient_accumulation_steps = training.batch // arguments.world_size
    model = trainable(local, job)
    loss = Loss(local, model)
    trainer = transformers.Trainer(
        loss,
        arguments,
        train_dataset=order,
        data_collator=lambda chosen: lessons.batch(*chosen),
        callbacks=[Watch(network.hardware.checkpoint_seconds)],
    )
    trainer.remove_callback(transformers.PrinterCallback)
    whole = next(job.folder.glob(f"checkpoint-*/{WHOLE}"), None)
    trainer.train(resume_from_checkpoint=whole and str(whole.parent))
    loss.decoder = None  # its copies of the weights; a Trainer lives on until Python next collects garbage
    if not trainer.is_world_process_zero():
        return None
    losses = tuple(round(float(entry["loss"]), 4) for entry in trainer.state.log_history if "loss" in entry)
    facts = {"examples": len(job.examples) - lessons.dropped, "tokens": sum(lessons.sizes[lesson] for lesson in order)}
    return Adapter(_save(model, job, adapters, facts), losses, dropped=lessons.dropped, **facts)


def _save(model: Any, job: Job, adapters: Path, facts: dict[str, int]) -> str:
    """A standard peft folder, in bf16, named after its weights. It appears whole or not at all."""
    draft = job.folder / "adapter"
    draft.mkdir(parents=True, exist_ok=True)
    state = peft.get_peft_model_state_dict(model, save_embedding_layers=False)
    weights = safetensors.torch.save(
        {name: value.to("cpu", torch.bfloat16) for name, value in state.items()}, {"format": "pt"}
    )
    (draft / "adapter_model.safetensors").write_bytes(weights)
    model.peft_config["default"].inference_mode = True
    model.peft_config["default"].save_pretrained(draft)
    parent = job.parent.name if job.parent else "the base model"
    card = CARD.format(**job.spec.model_dump(), **job.training.model_dump(), **facts, seed=job.seed, parent=parent)
    (draft / "README.md").write_text(card, encoding="utf-8")
    name = hashlib.sha256(weights).hexdigest()[:16]
    adapters.mkdir(exist_ok=True)
    if not (adapters / name).exists():
        draft.rename(adapters / name)
    return name
