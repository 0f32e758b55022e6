"""Put a finished run into the checkout: as the record, or as its notebooks, its figures and the pages' results."""

import argparse
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import nbformat
from figures_in_docs import PAGES, ROOT, filled

from mmverify_utils import folders, handover
from mmverify_utils.models.store import FILE


def publish_notebook(executed: Path) -> None:
    """Without papermill's injected cell and timings, which hold this computer's paths and would fill every diff."""
    notebook = nbformat.read(executed, 4)
    notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.get("tags", [])]
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata["tags"]} if cell.metadata.get("tags") else {}
    for count, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), 1):
        for counted in cell, *(output for output in cell.outputs if "execution_count" in output):
            counted.execution_count = count
    notebook.metadata = {name: notebook.metadata[name] for name in ("kernelspec", "language_info")}
    nbformat.write(notebook, ROOT / "notebooks" / executed.name)


def publish_record(run: Path) -> None:
    """The controls' and the curve's adapters are left out: replay needs only their digests."""
    if not (run / "adapters").exists() or "recorded" in handover.read_note(run, "picks").origins:
        raise SystemExit(f"{run} leans on the present record. A new one comes from `mmverify run --fresh`.")
    record = folders.record()
    shutil.rmtree(record)
    shutil.copytree(run / "values", record / "values")
    for name in "settings.json", folders.SECONDS:
        shutil.copyfile(run / name, record / name)
    with closing(sqlite3.connect(run / FILE)) as calls:
        calls.execute("VACUUM INTO ?", [str(record / FILE)])
    for name, (_, kind) in handover.VALUES.items():
        if kind is handover.Weights and (adapter := handover.read_value(run, name)):
            shutil.copytree(run / "adapters" / adapter.digest, record / "adapters" / adapter.digest)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--record", action="store_true")
    args = parser.parse_args()
    if args.record:
        publish_record(args.run)
    else:
        for path in sorted((args.run / "notebooks").glob("*.ipynb")):
            publish_notebook(path)
        shutil.copytree(args.run / "figures", ROOT / "figures", dirs_exist_ok=True)
        for page in PAGES:
            page.write_text(filled(page, args.run), "utf-8")
