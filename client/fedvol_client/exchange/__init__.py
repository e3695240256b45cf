"""Taking part from a machine with no network: messages and replies are carried as files."""
