"""The explorers, and everything else that shows a result in a notebook or on a page."""

# Before any module here imports Altair.
from .. import charts  # noqa: F401
