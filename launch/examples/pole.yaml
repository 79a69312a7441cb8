# A network camera on a pole. It is fixed, so it needs no model: whatever moves is proposed, until it has
# trained a detector of its own. That needs the `train` extra.
#
#   ros2 launch atia bringup.launch.py config:=pole.yaml rig:=pole_rig.yaml dataset:=/data/atia

cameras:
  gate:
    source: rtsp://192.0.2.10/stream
    calibration: camera.yaml
    latency_s: 0.2
    loop: true                            # For trying it with a video file as the source.

learning:
  promote: auto                           # Nothing steers by a pole's detections.

recorder:
  budget_gb: 200
  training_bags: false                    # They would double what each frame takes.

# The pole kit of docs/kit.md. A radio is named like its anchor in the rig.
# radios:
#   pole:
#     kind: esp32
#     port: /dev/ttyUSB0
#     devices: [tag01, tag02]
#   others:                               # The boards at the fence and the shed, through `atia ranges --send`.
#     kind: udp
#     listen: 0.0.0.0:5750
#     shared_key_file: radios.key
#     devices: [tag01, tag02]
