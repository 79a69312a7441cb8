# Metres and degrees from the foot of the pole, with z up. docs/recordings.md explains every key.

cameras:
  gate: {parent: world, xyz: [0, 0, 6], rpy_deg: [0, 20, 0], height_m: 6}

anchors:
  pole: {parent: world, xyz: [0, 0, 3]}
  fence: {parent: world, xyz: [12, 9, 2.5]}
  shed: {parent: world, xyz: [20, -8, 3]}
