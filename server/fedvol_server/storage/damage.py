"""What is raised when the store does not hold what was written to it."""

import sqlite3

WAY_BACK = "Stop the coordinator, and restore a backup"


class Damaged(sqlite3.OperationalError):
    """As with a full disk, calls and jobs wait: nothing is refused for good, and nothing erased."""

    def __init__(self, finding: object, way_back: str = WAY_BACK) -> None:
        super().__init__(f"it is damaged ({finding}). {way_back}")
