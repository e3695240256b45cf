"""The rules that move a study from its first enrolment to its result."""
