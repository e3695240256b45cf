"""Taking part from a machine with no network: messages and answers are carried as files."""
