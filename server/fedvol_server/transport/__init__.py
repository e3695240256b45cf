"""gRPC and TLS in front of the coordinator's calls."""
