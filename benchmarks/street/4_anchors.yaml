# For S1 of Xiao et al. The street runs from x = 0 to 40, between y = -2.5 and 2.5.

anchors:
  near_left: {parent: world, xyz: [0, 2.5, 3], offset_m: 0}
  near_right: {parent: world, xyz: [0, -2.5, 3], offset_m: 0}
  far_left: {parent: world, xyz: [40, 2.5, 3], offset_m: 0}
  far_right: {parent: world, xyz: [40, -2.5, 3], offset_m: 0}
