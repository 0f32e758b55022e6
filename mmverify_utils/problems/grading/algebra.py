"""Ask math-verify whether two expressions are equal.

It runs in a child process, because a process is the only thing that can be stopped from any thread on any system.
"""

import re
import threading
from functools import cache, lru_cache
from typing import Any

SECONDS = 5  # ordinary comparisons take milliseconds, so a busy machine does not change a grade
# Towers, huge exponents and large factorials are refused by their shape, so that no clock decides their grade.
_EXPLOSIVE = re.compile(r"\^[ {(]*(?:\d{3}|\d+[ })]*\^)|(?:\d{3}|[!)}])!|\\binom ?\{(?:\d{4}|\d+\^)|[({]{20}")
_turn = threading.Lock()


@lru_cache(maxsize=4096)
def equivalent(gold: str, answer: str, precision: int | None) -> bool | None:
    """None if the comparison failed or had to be stopped."""
    if _EXPLOSIVE.search(answer) and not _EXPLOSIVE.search(gold):
        return False
    with _turn:
        worker = _worker()
        try:
            return worker.submit(_verify, gold, answer, 15 if precision is None else precision).result(timeout=SECONDS)
        except Exception:
            worker.shutdown(kill_workers=True)
            _worker.cache_clear()
            return None


@cache
def _worker() -> Any:
    # Unlike multiprocessing, loky can kill a busy worker and does not run the caller's script again.
    from joblib.externals.loky import ProcessPoolExecutor

    worker = ProcessPoolExecutor(max_workers=1)
    worker.submit(_verify, "x", "x", 0).result()  # importing sympy does not count against the limit
    return worker


def _verify(gold: str, answer: str, places: int) -> bool:
    import logging

    from math_verify import LatexExtractionConfig, parse, verify

    logging.getLogger("math_verify").setLevel(logging.ERROR)  # it warns that its own time limits are off
    # Without the dollar signs it would read only one number of each.
    sides = [parse(f"${side}$", [LatexExtractionConfig()], parsing_timeout=None) for side in (gold, answer)]
    return verify(
        *sides, float_rounding=places, allow_set_relation_comp=True, timeout_seconds=None, raise_on_error=True
    )
