"""The `atia` command, which composes the other packages."""
