"""The engine on live input. Nothing here needs ROS: messages are read by their fields alone."""
