"""The accuracy to expect of a rig, before it is built."""
