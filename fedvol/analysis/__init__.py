"""Questions asked of a finished study."""
