# A placeholder for a lens of 70 degrees. Replace it with what ROS's camera_calibration writes for yours.

image_width: 1280
image_height: 720
fps: 10
camera_matrix:
  data: [914, 0, 639.5, 0, 914, 359.5, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  data: [0, 0, 0, 0, 0]
