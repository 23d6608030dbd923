"""Risk and mean estimation under dataset shift, with interactive notebook widgets."""

from typing import Any

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, so `%load_ext` does not wait for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def load_ipython_extension(shell: Any) -> None:
    """Register `%shift`."""
    from .magics import ShiftMagics

    shell.register_magics(ShiftMagics)
