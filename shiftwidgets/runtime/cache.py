"""Fitted values by the content of their fit, within a memory limit."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

import cloudpickle

CACHE_BYTES = 256 * 2**20
# Counted for every entry, so that tiny fits cannot pile up without limit either.
_ENTRY_BYTES = 16 * 2**10


class Cache:
    """Drops the least recently used entries past its limit. Pickles as an empty cache."""

    def __init__(self, limit: int = CACHE_BYTES) -> None:
        self.limit = limit
        self.size = 0
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()
        self._making: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self.limit,)

    def get(self, key: Hashable) -> Any:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, value: Any, size: int) -> None:
        size += _ENTRY_BYTES
        with self._lock:
            if size > self.limit or key in self._entries:
                return
            self._entries[key] = value, size
            self.size += size
            while self.size > self.limit:
                self.size -= self._entries.popitem(last=False)[1][1]

    def once(self, key: Hashable, make: Callable[[], Any], size: int | None = None) -> Any:
        """The entry, made if need be. Other threads that ask for it meanwhile wait."""
        with self._lock:
            making = self._making.setdefault(key, threading.Lock())
        with making:
            if (value := self.get(key)) is None:
                value = make()
                self.put(key, value, size or len(cloudpickle.dumps(value)))
            return value

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self.size = 0


class TableCache(Cache):
    """For work on one table. Copies that reach another process share a cache there."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name or uuid4().hex

    def __reduce__(self) -> tuple[Any, ...]:
        return _latest, (self._name,)


@lru_cache(maxsize=1)
def _latest(name: str) -> TableCache:
    return TableCache(name)
