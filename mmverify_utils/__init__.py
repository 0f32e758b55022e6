"""What the nine MM-Verify notebooks call. Each command is also one call here, imported when it is first used."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Run": "run",
    "UserError": "errors",
    "compare": "report.compare",
    "grade": "problems.grading",
    "grade_file": "problems.grading",
    "merge": "weights",
    "score": "report.official",
    "select": "picking",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
