"""Something that a person should be told, kept as a code with facts.

Code decides by a note's code and facts. `fedvol_core.wording` puts it into words at the edge.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Note:
    """A warning, flag, assumption, step of progress or log event."""

    code: str  # such as "heavy-copying"; a code that was released keeps its meaning
    facts: Mapping[str, Any] = field(default_factory=dict)  # JSON values
