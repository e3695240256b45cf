"""How a provider's documents reach the coordinator."""
