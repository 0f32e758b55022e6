"""What a run has spent, and the cap on it."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from mmverify_utils.errors import UserError

_UNITS = 10**9  # to the dollar: whole numbers let a refund cancel its charge exactly


class Budget:
    """A run folder's spending in US dollars. Processes that share the folder share the cap."""

    def __init__(self, folder: Path, cap: float) -> None:
        self.path = folder / "spending.sqlite"
        self.cap = cap

    @property
    def spent(self) -> float:
        """Calls in flight, and calls whose outcome never arrived, count at their worst case."""
        if not self.path.exists():
            return 0.0
        with self._ledger() as ledger:
            return ledger.execute("SELECT spent FROM spending").fetchone()[0] / _UNITS

    def reserve(self, dollars: float) -> bool:
        """Charge `dollars`, unless that would pass the cap."""
        with self._ledger() as ledger:
            amounts = {"more": round(dollars * _UNITS), "cap": self.cap * _UNITS}
            charge = "UPDATE spending SET spent = spent + :more WHERE spent + :more <= :cap"
            return ledger.execute(charge, amounts).rowcount == 1

    def settle(self, reserved: float, cost: float) -> None:
        with self._ledger() as ledger:
            ledger.execute("UPDATE spending SET spent = spent + ?", [round(cost * _UNITS) - round(reserved * _UNITS)])

    @contextmanager
    def _ledger(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=60)) as ledger, ledger:
            ledger.execute("CREATE TABLE IF NOT EXISTS spending (id INTEGER PRIMARY KEY, spent INTEGER)")
            ledger.execute("INSERT OR IGNORE INTO spending VALUES (1, 0)")
            yield ledger


@dataclass(slots=True)
class Bill:
    dollars: float


class Till:
    """Admits the paid calls of one event loop."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._in_flight = 0
        self._settled = asyncio.Event()

    @asynccontextmanager
    async def paying(self, worst: float) -> AsyncIterator[Bill]:
        """Charge the worst case first, so that a kill cannot hide a call. Correct the bill once its cost is known."""
        bill, budget = Bill(worst), self._budget
        if not worst:
            yield bill
            return
        while not budget.reserve(worst):
            if not self._in_flight:
                raise UserError(
                    f"This run has spent ${budget.spent:.2f}, and the next call could cost ${worst:.4f}, which would "
                    f"pass its cap of ${budget.cap:g}. Every reply so far is kept. To go on, run again with a higher "
                    "cap in US dollars: --set spending_cap=..."
                )
            # Calls in flight usually cost less than their worst case, which makes room.
            self._settled.clear()
            await self._settled.wait()
        self._in_flight += 1
        try:
            yield bill
        finally:
            self._in_flight -= 1
            self._settled.set()
            budget.settle(worst, bill.dollars)
