"""Stores final frames as they come: the dataset, training bags, and the disk budget. It needs no ROS."""
