"""A run folder, as a notebook sees it: its settings, its models, and what earlier notebooks left."""

import io
import json
import platform
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from mmverify_utils import folders, handover
from mmverify_utils.errors import UserError, explain_system_errors
from mmverify_utils.models.host import Machine
from mmverify_utils.models.model import Model
from mmverify_utils.models.spec import ModelSpec
from mmverify_utils.models.store import FILE, Store
from mmverify_utils.settings import Settings, load_settings

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

HOW = {"hardware", "endpoints", "spending_cap", "record", "reuse", "redo"}  # no result depends on these
DERIVED = {"untrained_judges": ["student", "judge", "judging"]}
LIBRARIES = ("mmverify-notebooks", "torch", "transformers", "peft", "datasets", "math-verify", "papermill")


def default_folder(profile: str | Path) -> Path:
    """`runs/<profile>`, beside `notebooks/` when JupyterLab has started the kernel inside it."""
    here = Path.cwd()
    return (here.parent if here.name == "notebooks" else here) / "runs" / Path(profile).stem


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


class _Watched:
    """Settings that note which of their tables are read, which is how a saved value knows what it depends on."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._read = settings, set[str]()

    def __getattr__(self, name: str) -> Any:
        self._read.update(DERIVED.get(name, [name]))
        return getattr(self._settings, name)


class Run:
    def __init__(
        self,
        profile: str | Path = "laptop",
        out: str | Path = "",
        settings: Mapping[str, Any] | None = None,
        live: bool = True,
    ) -> None:
        explain_system_errors()
        if str(live).lower() not in ("true", "false"):
            raise UserError(f"`live` is true or false, not {live!r}.")
        self.live = str(live).lower() == "true"  # papermill passes `-p live false` as text
        self.profile = Path(profile).stem
        self._open(load_settings(profile, settings), Path(out) if out else default_folder(profile))

    @classmethod
    def of(cls, folder: str | Path | None = None, changes: Mapping[str, Any] | None = None) -> "Run":
        """A finished run under its own settings; by default, the record. New calls go to the user's cache."""
        if folder and not Path(folder, "settings.json").exists():
            raise UserError(f"{folder} is not a run folder. Check its path; `mmverify run` makes one.")
        stored = folders.facts(Path(folder or folders.record()))["settings"]
        stored |= {"record": "partial", "reuse": [str(folder)] if folder else []}
        run = cls.__new__(cls)
        run.profile = Path(folder or "laptop").name
        run._open(load_settings(stored, changes), folders.cache("calls"))
        run._made_with = load_settings(stored)  # a change such as another rule applies to the new calls alone
        return run

    def _open(self, chosen: Settings, folder: Path) -> None:
        self._settings = self._made_with = chosen
        self._watched = _Watched(chosen)
        self.settings = cast(Settings, self._watched)
        self._plain = chosen.model_dump(mode="json", exclude=HOW)
        self.folder = folder.resolve()
        self._inputs: dict[str, str] = {}
        self._origins: set[str] = set()
        record = folders.record().resolve()
        if self.folder == record:
            raise UserError("The record is read-only. Choose another run folder.")
        others = {Path(other).resolve(): "live" for other in chosen.reuse}
        if missing := [other for other in others if not (other / FILE).exists()]:
            raise UserError(f"{missing[0]} is not a run folder, so it cannot be reused. Check its path.")
        self._changed = [name for name in chosen.differs_from(folders.facts(record)["settings"]) if name not in HOW]
        if chosen.record != "ignore":
            others[record] = "recorded"
        others.pop(self.folder, None)
        replaying = not self._changed and chosen.record == "whole" and not chosen.redo
        if replaying:
            self._spare_an_older_run()
        self.store = Store(self.folder, others, chosen.redo, complete=replaying)
        self.host = Machine(self.folder, chosen.hardware, chosen.endpoints, chosen.spending_cap)

    def _spare_an_older_run(self) -> None:
        """This release could not make such a run's results again from its calls, as it can its own."""
        if (self.folder / "adapters").exists() and (self.folder / "settings.json").exists():
            facts = folders.facts(self.folder)
            release = facts["versions"][LIBRARIES[0]]
            if release != _versions()[LIBRARIES[0]] and self._settings.differs_from(facts["settings"]):
                raise UserError(
                    f"{self.folder} holds your own run from release {release}, whose results a replay would replace. "
                    "Rename that folder, or choose another run folder."
                )

    def __repr__(self) -> str:
        """What this run will have to compute, said before it starts."""
        lines = [f"Profile {self.profile}, evaluated on the {self._settings.data.evaluate_on} split."]
        minutes = {name[:2]: taken / 60 for name, taken in folders.seconds(folders.record()).items()}
        if self.store.complete:
            lines += ["Every sample, verification and training is replayed from the record. All other code runs here."]
            lines += [
                f"`mmverify run --fresh` computes it all: {sum(minutes.values()):.0f} minutes on two cores "
                "with bf16 instructions, and about three times that without."
            ]
            return "\n".join(lines)
        near = len(self._changed) < 5  # otherwise it is another experiment, about which the record says nothing
        if near and self._changed:
            lines += [f"Changed from the record: {', '.join(self._changed)}."]
        if due := self._due():
            cost = f" In the record that took {sum(minutes.get(number, 0) for number in due):.0f} minutes on two cores."
            lines += [f"Still to run, at most, with these settings: {', '.join(due)}.{cost if near else ''}"]
            lines += ["Only calls that are not stored are made. You can stop at any time: finished work is kept."]
        return "\n".join(lines)

    def _due(self) -> list[str]:
        """The numbers of the notebooks whose values are missing or stale."""
        due = set()
        for name, (notebook, _) in handover.VALUES.items():
            try:
                self._find(name)
            except UserError:
                due.add(notebook[:2])
        return sorted(due)

    def model(self, spec: ModelSpec) -> Model:
        """A role's model, untrained. Nothing is loaded until the store lacks one of its calls."""
        return Model(spec, self.host, self.store, self.settings.seed)

    @property
    def origins(self) -> set[str]:
        """Whether the calls behind this notebook's results so far came from the record, from this machine, or both."""
        found = +(self.store.found + Counter(live=self.store.made))
        return self._origins | set(found)

    @property
    def origin(self) -> str:
        return "mixed" if len(self.origins) > 1 else next(iter(self.origins), "live")

    def save(self, name: str, value: Any) -> None:
        """Leave a value for later notebooks, with the settings and inputs read so far."""
        read = {key: self._plain[key] for key in sorted(self._watched._read) if key in self._plain}
        value = value.adapter if isinstance(value, Model) else value
        inputs = {key: digest for key, digest in self._inputs.items() if key != name}
        self._note_settings()
        handover.write(self.folder, name, value, read, inputs, sorted(self.origins))

    def load(self, name: str) -> Any:
        """An earlier notebook's value. If it is missing or stale, the error names the notebook to run."""
        folder, note = self._find(name)
        self._inputs[name] = note.digest
        self._origins |= (
            {"recorded"} if note.origins and self.store.origins[folder] == "recorded" else set(note.origins)
        )
        value = handover.read_value(folder, name)
        if name in handover.VALUES and handover.VALUES[name][1] is handover.Weights:
            return replace(self.model(self.settings.student), adapter=value)
        return value

    def _find(self, name: str) -> tuple[Path, handover.Note]:
        objections = []
        for folder in self.store.origins:
            if note := handover.read_note(folder, name):
                # An input that is itself stale raises here, which names the earliest notebook to run.
                causes = [f"`{key}`" for key, digest in note.inputs.items() if self._find(key)[1].digest != digest]
                causes += [f"the setting `{key}`" for key in self._made_with.differs_from(note.settings)]
                if "recorded" in note.origins and self._settings.record == "ignore":
                    causes += ["the setting `record`"]
                if not causes:
                    return folder, note
                if folder == self.folder:
                    objections = causes
        state = f"was made before {objections[0]} changed" if objections else "has not been made with these settings"
        raise UserError(f"`{name}` {state}. Run {handover.maker(name)} first, with the same settings and run folder.")

    def cost(self) -> dict[str, float]:
        calls, tokens = self.store.totals(self.origins)
        return {"sampling calls stored": calls, "tokens generated": tokens, "US dollars paid": self.host.spent}

    def write(self, name: str, content: bytes) -> None:
        self._note_settings()
        folders.write_atomically(self.folder / name, content)

    def _note_settings(self) -> None:
        """Only beside a result: a run that stops at its first input must not relabel the folder."""
        used = self._plain | self._settings.model_dump(include={"endpoints"})
        content = json.dumps({"settings": used, "versions": _versions()}, indent=1)
        folders.write_atomically(self.folder / "settings.json", content.encode())

    def table(self, name: str, table: "pd.DataFrame", latex: bool = True) -> None:
        from mmverify_utils.report import tables

        for suffix, text in (tables.exports(table) if latex else {"csv": tables.to_csv(table)}).items():
            self.write(f"{name}.{suffix}", text.encode())

    def figure(self, name: str, figure: "Figure") -> None:
        """Mark a figure with its origin, save it as PNG and PDF, and show it."""
        from IPython.display import Image, display

        figure.supxlabel(self.origin, x=0.995, ha="right", color="#666666", fontsize=10, style="italic")
        files = {}
        for kind, stamp in ("pdf", {"CreationDate": None}), ("png", {"Description": figure.get_label()}):
            figure.savefig(buffer := io.BytesIO(), format=kind, metadata=stamp)
            files[kind] = buffer.getvalue()
            self.write(f"figures/{name}.{kind}", files[kind])
        display(Image(files["png"], width=round(figure.get_figwidth() * 80), alt=figure.get_label()))
