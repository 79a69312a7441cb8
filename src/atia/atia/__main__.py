"""Lets `python -m atia` stand for `atia`."""

from atia.cli import main

main()
