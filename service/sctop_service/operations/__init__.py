"""Looking after a registry: expiry, garbage collection, backup and restore."""
