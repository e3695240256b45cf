"""What leaves a provider, in words: before it consents, and in its record afterwards."""
