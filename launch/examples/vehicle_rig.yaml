# Metres and degrees in base_link: x forward, y left, z up. docs/recordings.md explains every key.

cameras:
  front: {parent: base_link, xyz: [1.2, 0, 1.65], rpy_deg: [0, 5, 0], height_m: 1.65}
  rear: {height_m: 1.4}                   # The vehicle's TF places this one.

anchors:
  left: {parent: base_link, xyz: [1.0, 0.75, 1.8]}
  right: {parent: base_link, xyz: [1.0, -0.75, 1.8]}
  tail: {parent: base_link, xyz: [-1.5, 0, 1.8]}
