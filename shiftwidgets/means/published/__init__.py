"""Targets known only from what was published of them: margins, and tables of counts."""
