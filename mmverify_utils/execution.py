"""Running the notebooks through papermill, and copying them out of the package."""

import json
import logging
import os
import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmverify_utils import folders
from mmverify_utils.errors import UserError
from mmverify_utils.progress import TO_TERMINAL


def _shipped() -> list[Path]:
    return sorted(folders.shipped("notebooks").glob("0*.ipynb"))


def _names(notebook: Path) -> set[str]:
    """What --only may call it."""
    return {notebook.name[:2], notebook.stem, notebook.name}


def find(only: Sequence[str] = ()) -> list[Path]:
    """The user's own copies in ./notebooks, as `mmverify init` leaves them, or else the package's."""
    paths = [own if (own := Path("notebooks", path.name)).exists() else path for path in _shipped()]
    names = [name.strip().zfill(2) for name in only]
    if unknown := [name for name in names if not any(name in _names(path) for path in paths)]:
        raise UserError(f"There is no notebook {unknown[0]!r}. --only takes numbers from 01 to 09, such as 01,08.")
    return [path for path in paths if not names or _names(path) & set(names)]


def init(folder: Path) -> list[str]:
    """Copy the notebooks and the example problems into `folder`. A file that is already there is left alone."""
    data = folders.shipped("data")
    files = {Path("notebooks", path.name): path for path in _shipped()}
    files |= {"data" / path.relative_to(data): path for path in sorted((data / "example").rglob("*.*"))}
    lines = []
    for name, source in files.items():
        if not (target := folder / name).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
            lines.append(f"copied {target}")
        elif target.read_bytes() != source.read_bytes():
            lines.append(f"kept your edited {target}")
    return lines or [f"{folder} is up to date"]


def execute(paths: Sequence[Path], profile: str, out: Path, settings: Mapping[str, Any], live: bool = True) -> None:
    """Run notebooks in order, into `out`/notebooks. A second run on the folder waits its turn."""
    from filelock import FileLock, Timeout

    (out / "notebooks").mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / "run.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        print(f"Another run is using {out}; waiting for it to end.", flush=True)
        lock.acquire()
    try:
        for path in paths:
            print(path.stem, flush=True)
            start = time.monotonic()
            _execute(path, out, {"profile": profile, "out": str(out), "settings": dict(settings), "live": live})
            taken, longest = round(time.monotonic() - start), folders.seconds(out)
            longest[path.stem] = max(taken, longest.get(path.stem, 0))
            folders.write_atomically(out / folders.SECONDS, json.dumps(longest, indent=1).encode())
            print(f"  done in {taken} s", flush=True)
    finally:
        lock.release()


def _execute(path: Path, out: Path, parameters: dict[str, Any]) -> None:
    import papermill
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager
    from nbclient.exceptions import DeadKernelError

    class ThisPython(AsyncKernelManager):
        """Ignores installed kernels: a `python3` among them may belong to another environment."""

        def __init__(self, **options: Any) -> None:
            super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)

    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    os.environ[TO_TERMINAL] = "1"
    output = out / "notebooks" / path.name
    try:
        papermill.execute_notebook(
            path,
            output,
            parameters,
            kernel_name="python3",
            progress_bar=False,
            request_save_on_cell_execute=False,
            kernel_manager_class=ThisPython,
            extra_arguments=[
                "--IPKernelApp.capture_fd_output=False",
                "--log-level=CRITICAL",
                "--HistoryManager.enabled=False",
                # ipykernel may close its sockets before its last reply is sent, which tornado logs with a traceback.
                f"--IPKernelApp.logging_config={ {'loggers': {'tornado.general': {'level': 'CRITICAL'}}} }",
            ],
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == "KeyboardInterrupt":
            raise KeyboardInterrupt from None
        cause = (
            error.evalue
            if error.ename == "UserError"
            else f"{error.ename}: {error.evalue}\nThe traceback is in {output}."
        )
        raise UserError(f"{path.stem} stopped. {cause}") from None
    except DeadKernelError:
        raise UserError(
            f"{path.stem}'s kernel was killed, perhaps for lack of memory. The same command resumes it."
        ) from None
    finally:
        del os.environ[TO_TERMINAL]
        sys.stdout.flush()
