"""Times Python callables as the C++ benchmarks are timed: shuffled, and by the warm minimum."""

import random
import time
from collections.abc import Callable
from typing import Any

Result = dict[str, Any]

MIN_TIMED_US = 30  # A shorter call is repeated, so that reading the clock does not count.
SHORT_CALL_COUNT = 200
MAX_REPEATED_US = 1e5  # A longer call needs no warm-up.


def time_microseconds(work: Callable[[], object], calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - start) * 1e6 / calls


def compare_times(name: str, candidates: dict[str, Callable[[], object]], rounds: int = 30) -> Result:
    best = dict.fromkeys(candidates, float("inf"))
    for _ in range(rounds):
        for candidate in random.sample(list(candidates), len(candidates)):
            work = candidates[candidate]
            single_call_us = time_microseconds(work)
            if single_call_us <= MAX_REPEATED_US:
                single_call_us = time_microseconds(work, SHORT_CALL_COUNT if single_call_us < MIN_TIMED_US else 1)
            best[candidate] = min(best[candidate], single_call_us)
    return {"name": name, "warm": best}
