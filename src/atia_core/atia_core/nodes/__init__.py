"""What all of Atia's ROS 2 nodes share. Only these modules and the nodes themselves import rclpy."""
