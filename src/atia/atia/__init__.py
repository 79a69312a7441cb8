"""The `atia` command, which composes the other packages."""

__version__ = "0.1.0"
