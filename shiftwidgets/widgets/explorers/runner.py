"""Runs one job at a time in the background. The newest job wins."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ...runtime.parallel import sklearn_settings
from ...runtime.progress import Cancelled


class Job:
    """A unit of work, which may touch the widget only inside `current()`."""

    def __init__(self, runner: Runner, work: Callable[[Job], None]) -> None:
        self._runner = runner
        self.work, self.settings = work, sklearn_settings()

    @contextmanager
    def current(self) -> Iterator[None]:
        """Hold the lock, or raise `Cancelled` if this job was cancelled or replaced."""
        with self._runner.lock:
            if self._runner.wanted is not self:
                raise Cancelled
            yield


class Runner:
    """Its thread lives only while there is work, so an idle widget holds none."""

    def __init__(self) -> None:
        self.lock = threading.Condition(threading.RLock())
        self.wanted: Job | None = None
        self._working = False

    def submit(self, work: Callable[[Job], None]) -> None:
        with self.lock:
            self.wanted = Job(self, work)
            if not self._working:
                self._working = True
                threading.Thread(target=self._serve, name="shiftwidgets", daemon=True).start()

    def cancel(self) -> None:
        """Disown the job at once; it stops when it next reports."""
        with self.lock:
            self.wanted = None
            self.lock.notify_all()

    def wait(self) -> None:
        with self.lock:
            # In slices, since Windows does not interrupt an unbounded wait.
            while self.wanted is not None:
                self.lock.wait(0.2)

    def _serve(self) -> None:
        while True:
            with self.lock:
                if (job := self.wanted) is None:
                    self._working = False
                    return
            try:
                # Abandoning a parallel fit makes joblib warn.
                with background_warnings(), suppress(Cancelled), job.settings():
                    job.work(job)
            except BaseException:
                with self.lock:
                    self._working = False
                    self.cancel()
                raise
            with self.lock:
                if self.wanted is job:
                    self.cancel()


@contextmanager
def background_warnings() -> Iterator[list[str]]:
    """Collect what other threads than the main one warn of; it would land in some later cell."""
    collected: list[str] = []
    previous = warnings.showwarning
    listening = True

    def show(message: Warning | str, *where: Any, **more: Any) -> None:
        if not listening or threading.current_thread() is threading.main_thread():
            previous(message, *where, **more)
        elif str(message) not in collected:
            collected.append(str(message))

    warnings.showwarning = show
    try:
        yield collected
    finally:
        listening = False
        if warnings.showwarning is show:
            warnings.showwarning = previous
