"""Pictures of charts, drawn in another process.

The converter reserves gigabytes of address space, and aborts its process where a limit such as
`ulimit -v` refuses them. That must not be the user's kernel.
"""

import atexit
import pickle
import subprocess
import sys
import threading
from typing import Any

_SERVE = """
import pickle, sys, vl_convert
vl_convert.vegalite_to_png({"data": {"values": [{}]}, "mark": {"type": "text", "text": "a"}})
while sys.stdin.buffer.peek(1):
    form, spec, options = pickle.load(sys.stdin.buffer)
    try:
        answer = getattr(vl_convert, "vegalite_to_" + form)(spec, allowed_base_urls=[], **options)
    except Exception as error:
        answer = ValueError(str(error))
    pickle.dump(answer, sys.stdout.buffer)
    sys.stdout.buffer.flush()
"""


class NoPicture(RuntimeError):
    """The converter's process died."""


class _Converter:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._process: Any = None
        atexit.register(self._stop)

    def _stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def start(self) -> None:
        """It takes half a second to get ready, so call this ahead of other work."""
        with self._lock:
            self._process = self._process or subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVE],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                # An interrupt is for the kernel's fit.
                start_new_session=True,
            )

    def __call__(self, form: str, spec: dict[str, Any], **options: Any) -> Any:
        """The chart as "svg" text, or as "png" or "pdf" bytes."""
        with self._lock:
            self.start()
            try:
                pickle.dump((form, spec, options), self._process.stdin)
                self._process.stdin.flush()
                answer = pickle.load(self._process.stdout)
            except BaseException as error:
                self._stop()
                if isinstance(error, EOFError | OSError):
                    raise NoPicture("No picture can be drawn here; is memory limited?") from error
                raise
        if isinstance(answer, Exception):
            raise answer
        return answer


picture = _Converter()
