"""What each kind of radio prints. One parser serves both the live radio and its saved log."""
