"""What a set of providers is worth."""
