"""Values under a judged utility: one game for each judge, and pots that the judges divide."""
