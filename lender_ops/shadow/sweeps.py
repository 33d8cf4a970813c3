"""Runs seeded jobs on every core, or on a Dask cluster. Each job has one thread, so results never depend on where."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from joblib import Parallel, delayed, parallel_config
from scipy import special
from threadpoolctl import ThreadpoolController

from lender_ops.errors import Refused
from lender_ops.results import Estimate
from lender_ops.stats import Floats

MOST_SEEDS = 10_000


@dataclass(frozen=True)
class Sweep:
    seeds: int
    seed: int = 0
    workers: int | None = None
    dask: str | None = None
    progress: Callable[[str], None] | None = None

    def __post_init__(self) -> None:
        if not 2 <= self.seeds <= MOST_SEEDS:
            raise Refused(f"--seeds must be from 2 to {MOST_SEEDS:,}.")
        check_seed(self.seed)
        if self.workers is not None and not 1 <= self.workers <= 1_024:
            raise Refused("--workers must be from 1 to 1,024.")

    @property
    def each_seed(self) -> range:
        return range(self.seed, self.seed + self.seeds)

    def say(self, doing: str) -> None:
        if self.progress:
            self.progress(doing)

    def run[Result](self, doing: str, work: Callable[..., Result], jobs: Sequence[tuple[Any, ...]]) -> list[Result]:
        found: list[Result] = []
        self.say(doing)
        with self._backend():
            runner = Parallel(self.workers or -1, return_as="generator")
            for result in runner(delayed(on_one_thread)(work, *job) for job in jobs):
                found.append(result)
                self.say(f"{doing}: {len(found):,} of {len(jobs):,}")
        return found

    @contextmanager
    def _backend(self) -> Iterator[None]:
        if not self.dask:
            yield
            return
        try:
            from distributed import Client
        except ImportError as error:
            raise Refused('--dask needs the dask extra: pip install ".[dask]" in the project\'s folder.') from error
        try:
            client = Client(self.dask, timeout=10)
        except (OSError, ValueError) as error:
            raise Refused(f"No Dask scheduler answers at {self.dask}: {error}") from error
        with client, parallel_config("dask"):
            yield


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**40:
        raise Refused("--seed must be a whole number from 0 to a trillion.")


@cache
def _threads() -> ThreadpoolController:
    import sklearn  # noqa: F401  (its thread pool must be loaded before it can be limited)

    return ThreadpoolController()


def on_one_thread[Result](work: Callable[..., Result], *arguments: Any) -> Result:
    with _threads().limit(limits=1):
        return work(*arguments)


def mean_over_seeds(values: Floats) -> Estimate:
    """With Student's 95% interval."""
    mean, reach = values.mean(), special.stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return Estimate(float(mean), float(mean - reach), float(mean + reach))
