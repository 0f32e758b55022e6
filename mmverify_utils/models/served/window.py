"""A few coroutines at a time, driven from ordinary code."""

from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import TypeVar

from anyio.from_thread import BlockingPortal

T = TypeVar("T")


def as_finished(
    portal: BlockingPortal, jobs: Iterator[Callable[[], Awaitable[T]]], width: int
) -> Iterator[list[tuple[int, T]]]:
    """Yield (position, result) pairs. After a failure nothing starts, and it is raised once the rest have finished."""
    waiting = enumerate(jobs)
    running: dict[Future[T], int] = {}
    failures: list[BaseException] = []
    try:
        while True:
            try:
                for position, job in islice(waiting, 0 if failures else width - len(running)):
                    running[portal.start_task_soon(job)] = position
            except Exception as error:  # making a job opens its picture
                failures.append(error)
            if not running:
                break
            done = wait(running, 0.2, FIRST_COMPLETED).done  # on Windows, Ctrl-C cannot end a wait without a limit
            finished = [(running.pop(future), future) for future in done]
            failures += filter(None, (future.exception() for future in done))
            if results := [(position, future.result()) for position, future in finished if not future.exception()]:
                yield results
    finally:
        for future in running:
            future.cancel()
    if failures:
        raise failures[0]
