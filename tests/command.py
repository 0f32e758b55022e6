"""Run `mmverify` as a user does, in its own process."""

import os
import subprocess
import sys


def mmverify(*arguments, ok=True, cwd=None, **environment):
    command = [sys.executable, "-m", "mmverify_utils", *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", cwd=cwd, env=os.environ | environment, timeout=1400
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) is ok, done.stdout + done.stderr
    return done
