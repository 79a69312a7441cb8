# A vehicle with a USB camera of Atia's own in front, and a rear camera and detector that are already running.
# It publishes odom -> base_link.
#
#   ros2 launch atia bringup.launch.py config:=vehicle.yaml rig:=vehicle_rig.yaml dataset:=/data/atia

cameras:
  front:
    source: /dev/video0
    calibration: camera.yaml
  rear:
    image_topic: /rear/image_raw
    detections_topic: /rear/detections    # Without one, a moving camera gets the default Ultralytics model.

recording:
  class_names: {0: person, 2: car}        # The rear detector gives numbers.

recorder:
  budget_gb: 100
  keep_free_gb: 5

# The robot kit of docs/kit.md. A radio is named like its anchor in the rig.
# radios:
#   left:
#     kind: esp32
#     port: /dev/ttyUSB0
#     devices: [tag01, tag02]

# To try the rig out without radios:
# radios:
#   trial: {kind: simulate, devices: 5}
