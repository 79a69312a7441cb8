"""Each kind of radio, behind one interface."""
