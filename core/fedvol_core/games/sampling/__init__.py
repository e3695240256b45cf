"""Values estimated from random orders of arrival."""
