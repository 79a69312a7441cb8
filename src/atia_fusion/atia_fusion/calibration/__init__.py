"""Finds a rig's anchors, offsets, clock and camera from a walk. `procedure.py` reads as the whole method."""
