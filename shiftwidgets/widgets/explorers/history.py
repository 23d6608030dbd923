"""Undo and redo."""

from typing import Any

from ..core.controls import same

type Settings = dict[str, Any]

_MOST_STEPS = 200


class History:
    """The settings that an explorer has had, and which of them it has now."""

    def __init__(self, settings: Settings) -> None:
        self._steps = [settings]
        self._at = 0
        self._gesture: Any = None

    @property
    def present(self) -> Settings:
        return self._steps[self._at]

    def can_step(self, step: int) -> bool:
        return 0 <= self._at + step < len(self._steps)

    def step(self, step: int) -> None:
        if self.can_step(step):
            self._at += step

    def add(self, settings: Settings, gesture: Any = None) -> None:
        """The changes of one `gesture`, such as a drag, are one step."""
        if not same(settings, self.present):
            goes_on = gesture is not None and self._gesture == (gesture, id(self.present))
            self._steps = [*self._steps[: self._at + 1 - goes_on], settings][-_MOST_STEPS:]
            self._at, self._gesture = len(self._steps) - 1, (gesture, id(settings))

    @property
    def previous(self) -> Settings | None:
        return self._steps[self._at - 1] if self._at else None

    def drop_present(self) -> None:
        del self._steps[self._at]
        self._at -= 1

    def return_to(self, settings: Settings) -> None:
        """Go back to settings that worked. Redo offers the present ones."""
        places = [at for at, step in enumerate(self._steps) if same(step, settings)]
        if places:
            self._at = min(places, key=lambda at: (at >= self._at, abs(at - self._at)))
        else:
            self._steps.insert(self._at, settings)

    def forget(self) -> None:
        """Drop every step; settings can hold models and arrays."""
        self._steps, self._at = [{}], 0
