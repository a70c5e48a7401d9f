"""A process that tells one file, and says when it starts and when it is done."""

import duckdb  # noqa: F401  (loaded once, before the fork)

from jaxsel.live.selection import Selection


def tell(path, file, pipe):
    selection = Selection(path)
    pipe.send("ready")
    selection.tell(file)
    pipe.send("stored")
