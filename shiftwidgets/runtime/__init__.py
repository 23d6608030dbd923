"""How work is run: the cache, parallel tasks and progress events."""
