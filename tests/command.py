"""Run `mmverify` as a user does, in its own process."""

import os
import subprocess
import sys

from mmverify_utils.models.store import Store


def mmverify(*arguments, ok=True, cwd=None, **environment):
    command = [sys.executable, "-m", "mmverify_utils", *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", cwd=cwd, env=os.environ | environment, timeout=1400
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) is ok, done.stdout + done.stderr
    return done


def calls(folder):
    return Store(folder).totals({"live"})[0]


def without_torch(folder):
    """An environment in which importing torch fails, so no model can load."""
    (folder / "blocked").mkdir()
    (folder / "blocked" / "torch.py").write_text("raise RuntimeError('torch was imported')")
    return {"PYTHONPATH": str(folder / "blocked")}
