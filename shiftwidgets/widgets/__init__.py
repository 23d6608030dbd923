"""The explorers, and everything else that shows a result in a notebook or on a page."""
