"""The private study: the coordinator asks questions, and providers answer with noisy sums."""
