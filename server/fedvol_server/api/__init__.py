"""The providers' and the operator's calls, as functions from requests to responses."""
