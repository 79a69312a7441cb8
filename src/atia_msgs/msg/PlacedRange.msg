# A reading, and where its anchor was in the world frame at its stamp.

Range reading
geometry_msgs/Point anchor_position
