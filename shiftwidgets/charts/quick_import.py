"""Altair's import, without most of its wait.

Altair imports jsonschema, which imports rfc3987_syntax (JupyterLab installs it), which spends over
a second building parsers for a format that no chart has. Here that waits until it is first used.
"""

import sys
from importlib.util import find_spec
from typing import Any

_SLOW = "rfc3987_syntax"


def is_valid_syntax(*arguments: Any) -> bool:
    import rfc3987_syntax

    return bool(rfc3987_syntax.is_valid_syntax(*arguments))


def import_jsonschema() -> None:
    if _SLOW not in sys.modules and find_spec(_SLOW):
        # This module stands in; jsonschema takes the one function from it.
        sys.modules[_SLOW] = sys.modules[__name__]
        try:
            import jsonschema  # noqa: F401
        finally:
            del sys.modules[_SLOW]
