"""Values from every coalition."""
