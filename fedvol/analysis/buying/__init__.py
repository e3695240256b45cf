"""Which sellers to buy from, and what each is worth to the buyer."""
