"""What one notebook leaves for the next: compressed JSON, with a note of what it was made from."""

import gzip
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from mmverify_utils.errors import UserError
from mmverify_utils.folders import write_atomically
from mmverify_utils.method.cases import Case
from mmverify_utils.models.model import Adapter
from mmverify_utils.problems.splits import Sets

FORMAT = 1
Weights = Adapter | None  # a model is handed over as its adapter
VALUES: dict[str, tuple[str, Any]] = {  # name: the notebook that makes it, and its type
    "splits": ("01_source_data", Sets),
    "tests": ("01_source_data", Sets),
    "transfer": ("01_source_data", Sets),
    "base": ("02_simulation_search", Weights),
    "searched": ("02_simulation_search", list[Case]),
    "lengths": ("02_simulation_search", Any),
    "kept1": ("03_verification_data", list[Case]),
    "stage1": ("04_verifier_stage1", Weights),
    "stage2": ("05_verifier_stage2", Weights),
    "reasoner": ("06_reasoner", Weights),
    "distilled": ("06_reasoner", list[Case]),
    "judgements": ("07_judging", Any),
    "criticism": ("07_judging", Any),
    "picks": ("08_best_of_n", Any),
    "examples": ("08_best_of_n", dict[str, Case]),
    "training_tokens": ("08_best_of_n", Any),
    "curve": ("09_scaling_curve", Any),
    "claims": ("09_scaling_curve", Any),
}


@dataclass(frozen=True)
class Note:
    """`settings` and `inputs` are what the notebook had read when it saved the value."""

    digest: str
    settings: dict[str, Any]
    inputs: dict[str, str]
    origins: list[str]
    format: int = FORMAT


def maker(name: str) -> str:
    return f"notebook {VALUES[name][0]}" if name in VALUES else "the notebook that saves it"


def _codec(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(VALUES[name][1] if name in VALUES else Any)


def _path(folder: Path, name: str) -> Path:
    return folder / "values" / f"{name}.jsonl.gz"


def write(
    folder: Path, name: str, value: Any, settings: dict[str, Any], inputs: dict[str, str], origins: list[str]
) -> None:
    """Two lines: the note, then the value."""
    body = _codec(name).dump_json(value)
    note = Note(hashlib.sha256(body).hexdigest()[:32], settings, inputs, origins)
    write_atomically(_path(folder, name), gzip.compress(json.dumps(vars(note)).encode() + b"\n" + body, 6, mtime=0))


def read_note(folder: Path, name: str) -> Note | None:
    if not _path(folder, name).exists():
        return None
    with gzip.open(_path(folder, name)) as lines:
        note = json.loads(lines.readline())
    if note["format"] > FORMAT:
        raise UserError(f"{folder} was written by a newer release. Upgrade mmverify-notebooks to open it.")
    return Note(**note)


def read_value(folder: Path, name: str) -> Any:
    with gzip.open(_path(folder, name)) as lines:
        lines.readline()
        return _codec(name).validate_json(lines.read())
