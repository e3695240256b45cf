"""What both sides of the protocol share."""
