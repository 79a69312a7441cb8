"""The files that bags are stored in.

The usual readers trust an index that is written last, so a power loss costs them the whole file. These
read front to back, need no index, and say what was damaged.
"""
