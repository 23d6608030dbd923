"""Undo and redo."""

from typing import Any, TypeAlias

from ..core.controls import same

Settings: TypeAlias = dict[str, Any]

_MOST_STEPS = 200


class History:
    """The settings that an explorer has had, and which of them it has now."""

    def __init__(self, settings: Settings) -> None:
        self._steps = [settings]
        self._at = 0

    @property
    def present(self) -> Settings:
        return self._steps[self._at]

    def can_step(self, step: int) -> bool:
        return 0 <= self._at + step < len(self._steps)

    def step(self, step: int) -> None:
        if self.can_step(step):
            self._at += step

    def add(self, settings: Settings) -> None:
        if not same(settings, self.present):
            self._steps = [*self._steps[: self._at + 1], settings][-_MOST_STEPS:]
            self._at = len(self._steps) - 1

    def return_to(self, settings: Settings, forget_present: bool) -> None:
        """Go back to settings that worked. Redo offers the present ones, unless forgotten."""
        if forget_present:
            del self._steps[self._at]
        places = [at for at, step in enumerate(self._steps) if same(step, settings)]
        if places:
            self._at = min(places, key=lambda at: (at >= self._at, abs(at - self._at)))
        else:
            self._steps.insert(self._at, settings)

    def forget(self) -> None:
        """Drop every step; settings can hold models and arrays."""
        self._steps, self._at = [{}], 0
