"""Files that we write or vouch for: temporary folders, whole-or-nothing writes, digests."""
