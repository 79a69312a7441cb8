# How well one camera's detector does by the radio's account, one lag after the images.

std_msgs/Header header
string camera

# Recall has fallen well below the usual, and has not been seen to recover.
bool alarm

# Of the carriers that the radio places in view, the share that the detector saw: over the last 6 s, and
# usually. NaN while too few have been expected.
float32 recall
float32 usual_recall

# The carriers behind `recall`, summed over two roll calls a second.
uint32 expected

# The images of the last moments, relative to the usual. 1 is no change, and NaN means that there are none.
float32 brightness
float32 contrast
float32 sharpness
