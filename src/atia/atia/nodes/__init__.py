"""The camera, rig and replay nodes."""
