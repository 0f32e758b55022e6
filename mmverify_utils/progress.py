"""Progress bars, with the time remaining."""

import os
import sys
from typing import Any

TO_TERMINAL = "MMVERIFY_PROGRESS_TO_TERMINAL"  # set by `mmverify run` for its kernels


def progress(label: str, total: int, done: int = 0) -> Any:
    """A bar that appears only if the work takes over a second, and leaves nothing behind in a notebook."""
    from tqdm import tqdm

    stream = sys.__stderr__ if TO_TERMINAL in os.environ else sys.stderr
    if stream is sys.stderr and "ipykernel" in sys.modules:
        from tqdm.notebook import tqdm as widget

        return widget(desc=label, total=total, initial=done, leave=False, delay=1, smoothing=0)
    # In a log file each update is a new line, so update rarely.
    pause = 0.5 if stream and stream.isatty() else 60
    return tqdm(
        desc=f"  {label}",
        total=total,
        initial=done,
        leave=False,
        file=stream,
        delay=2 * pause,
        mininterval=pause,
        smoothing=0,
    )
