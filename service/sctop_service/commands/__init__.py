"""The commands that the service adds to `sctop`. Each imports the service only when it runs."""
