from tests.client.summary.conftest import little_memory, small_parts  # noqa: F401
from tests.faults.conftest import world  # noqa: F401
