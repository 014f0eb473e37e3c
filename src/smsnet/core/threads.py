"""The one ordered thread map."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_AHEAD_PER_WORKER = 4


def map_in_order(work: Callable[[Item], Outcome], items: Iterable[Item], workers: int) -> Generator[Outcome]:
    """Like a pool's `map`, but only a few items ahead of the reader, so that outcomes do not pile up.

    One worker is the calling thread. After an error, Ctrl-C or `close()`, items not yet begun are dropped.
    """
    if workers <= 1:
        yield from map(work, items)
        return
    pool, waiting = ThreadPoolExecutor(workers), deque[Future[Outcome]]()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > _AHEAD_PER_WORKER * workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
