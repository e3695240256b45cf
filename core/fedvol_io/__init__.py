"""What both sides need from the machine."""
