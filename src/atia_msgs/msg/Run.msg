# How the labelling of one camera stands. A run ends at shutdown, and when time jumps.

# As in its final frames.
string recording
string camera

# The bag that is replayed, or the camera's topic.
string source

uint8 STATE_RUNNING=0
# Its last final frames are on their way.
uint8 STATE_FLUSHING=1
# It was stopped before the end of its bag.
uint8 STATE_INTERRUPTED=2
uint8 STATE_COMPLETE=3
uint8 state

# The index of the last final frame that has been published, or -1.
int64 last_index

# JSON objects: the settings that decide its labels, what was left out by cause, and each anchor's
# range offset as it was learnt.
string settings
string problems
string offsets_m
