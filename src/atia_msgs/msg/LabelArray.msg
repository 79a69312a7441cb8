# The labels of one image.

# The image's own stamp and optical frame.
std_msgs/Header header

string camera

# The z-up frame of every position.
string world_frame

Label[] labels
