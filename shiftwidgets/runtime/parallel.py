"""Independent tasks side by side, each on one thread of the numerical libraries."""

import math
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import lru_cache, partial
from typing import Any

import joblib
from joblib.parallel import ThreadingBackend, get_active_backend
from threadpoolctl import ThreadpoolController

from ..data.errors import check_count

# A classroom server runs many kernels; none takes more than this unless asked.
_DEFAULT_WORKERS = 4
# A task that is worth a thread. Those that prefer processes are mostly Python, and gain less.
_SLOW_SECONDS = {"threads": 0.03, "processes": 0.15}
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def worker_count(n_jobs: int | None) -> int:
    """`n_jobs`, or by default what CPU limits and the usual thread settings allow."""
    if n_jobs is not None:
        asked = check_count("n_jobs", n_jobs, -1024, 4096)
        return asked if asked > 0 else max(joblib.cpu_count() + 1 + min(asked, -1), 1)
    settings = [os.environ.get(name, "").split(",")[0] for name in _THREAD_SETTINGS]
    limits = [int(setting) for setting in settings if setting.isdecimal() and int(setting)]
    return min(_DEFAULT_WORKERS, joblib.cpu_count(), *limits)


@lru_cache(maxsize=1)
def _pools_among(n_modules: int) -> ThreadpoolController:
    return ThreadpoolController()


def _pools() -> ThreadpoolController:
    """Looked up again after any import, which may have loaded another library."""
    return _pools_among(len(sys.modules))


class _SharedBlasLimit:
    """BLAS has one setting for the whole process, so the last fit to end must restore it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._restore = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._restore.enter_context(_pools().select(user_api="blas").limit(limits=1))
            self._holders += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._restore.close()


_blas_limit = _SharedBlasLimit()
# How many modules were loaded when this thread last set the limits, while they hold.
_held = threading.local()


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS and OpenMP to one thread: results then do not depend on the machine's cores."""
    if getattr(_held, "modules", 0) == len(sys.modules):
        yield
        return
    before, _held.modules = getattr(_held, "modules", 0), len(sys.modules)
    try:
        with _blas_limit, _pools().select(user_api="openmp").limit(limits=1):
            yield
    finally:
        _held.modules = before


def sklearn_settings() -> Callable[[], AbstractContextManager[Any]]:
    """This thread's scikit-learn settings, as a context for another thread to enter."""
    if (sklearn := sys.modules.get("sklearn")) is None:
        return nullcontext
    return partial(_where_loaded, sklearn.get_config())


def _where_loaded(settings: dict[str, Any]) -> AbstractContextManager[Any]:
    """A worker whose task holds no estimator need not spend a second importing scikit-learn."""
    sklearn = sys.modules.get("sklearn")
    return sklearn.config_context(**settings) if sklearn else nullcontext()


class _Processes:
    """joblib takes about a second to start its processes, and keeps idle ones for five minutes."""

    used_at = -math.inf

    def repay(self, seconds: float) -> bool:
        return seconds > (0.3 if time.monotonic() - self.used_at < 290 else 2.2)


_processes = _Processes()


def pool_for(arguments: Any) -> str:
    """Processes, unless the arguments hold a user's own objects, which may not bear pickling."""
    if isinstance(arguments, Mapping):
        arguments = list(arguments.values())
    if isinstance(arguments, list | tuple):
        return "threads" if "threads" in map(pool_for, arguments) else "processes"
    is_own = callable(arguments) or hasattr(arguments, "predict") or hasattr(arguments, "fit")
    return "threads" if is_own else "processes"


def _call[Item, Output](
    function: Callable[[Item], Output], item: Item, settings: Any = nullcontext
) -> Output:
    with one_thread(), settings():
        return function(item)


def stream[Item, Output](
    function: Callable[[Item], Output],
    items: Sequence[Item],
    n_jobs: int | None = None,
    prefer: str = "threads",
    worthwhile: bool = True,
) -> Generator[Output]:
    """Yield `function(item)` for each item, in order, as the results arrive.

    Tasks run on the joblib backend that the user has configured, such as Dask. Without one,
    tasks that are not `worthwhile` run in this thread, since a pool would cost more than they do,
    until they prove slow.
    """
    workers = worker_count(n_jobs)
    if n_jobs is None and (configured := joblib.effective_n_jobs(None)) > 1:
        workers = configured
    elif workers == 1 or (n_jobs is None and not worthwhile):
        quickest = math.inf
        for done, item in enumerate(items, 1):
            began = time.perf_counter()
            output = _call(function, item)
            quickest = min(quickest, time.perf_counter() - began)
            yield output
            # The first task also does what the rest can share.
            if workers == 1 or (prefer == "processes" and done == 1):
                continue
            is_long = prefer == "processes" and _processes.repay(quickest * (len(items) - done))
            if is_long or quickest > _SLOW_SECONDS[prefer]:
                items, prefer = items[done:], prefer if is_long else "threads"
                break
        else:
            return
    call = partial(_call, function, settings=sklearn_settings())
    with _blas_limit:
        # joblib polls for results, which adds a tenth to a fit of 10,000 rows.
        if isinstance(get_active_backend(prefer=prefer)[0], ThreadingBackend):
            pool = ThreadPoolExecutor(workers)
            try:
                yield from pool.map(call, items)
            finally:
                pool.shutdown(wait=False)
            return
        _processes.used_at = time.monotonic()
        tasks: Any = map(joblib.delayed(call), items)
        # Workers keep a table's columns, and joblib would wait a second to delete their memory map.
        parallel = joblib.Parallel(workers, prefer=prefer, return_as="generator", max_nbytes=None)
        outputs = parallel(tasks)
        try:
            for output in outputs:
                yield output
        finally:
            # joblib warns of the tasks that a cancelled fit leaves unread.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                outputs.close()
