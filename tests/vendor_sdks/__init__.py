"""Checks the ad adapters and their fakes against the vendors' own Python SDKs. It makes no request."""
