# One reading of the distance from an anchor to a device.

# The stamp is the time of the measurement, not of its delivery. The frame is the anchor's.
std_msgs/Header header

# The anchor's name, as in the rig file.
string anchor

# A chosen name, a pseudonym or, on a driver's own topic, a hardware address.
string device

# As measured: no offset is taken off.
float64 range_m

# The signal's strength, and the deviation that the radio reports. NaN where it gives none.
float64 rssi_dbm
float64 std_m
