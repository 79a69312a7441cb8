"""The camera and ranging nodes, and what every node does with its parameters and inputs."""

import json
import math
import os
import socket
import time
from pathlib import Path

import numpy as np
import pytest
from ament_index_python import get_package_prefix
from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data

from atia.bringup import Arguments, plan
from atia_core.nodes.inputs import IMAGES, Input, PolledInput
from atia_core.nodes.messages import encode
from atia_core.picture import Picture
from atia_core.records import Range
from atia_core.ros_messages import lens_of, picture_of, stamp_ns_of

CALIBRATION = "image_width: 128\nimage_height: 96\ncamera_matrix: {data: [100, 0, 64, 0, 100, 48, 0, 0, 1]}\n"


def test_camera_plays_a_file_in_a_loop_with_its_calibration(bench, video_file):
    (bench.folder / "front.yaml").write_text(CALIBRATION)
    raw = bench.collect("sensor_msgs/Image", "front/image_raw")
    jpeg = bench.collect("sensor_msgs/CompressedImage", "front/image_raw/compressed")
    infos = bench.collect("sensor_msgs/CameraInfo", "front/camera_info")
    camera = bench.start(
        "atia", "camera", name="front", source=video_file((64, 48)), calibration="front.yaml", loop=True
    )
    bench.until(lambda: len(raw) > 30 and jpeg)
    assert bench.status("atia_camera: capture").message == "capturing"
    assert bench.interrupt(camera) == 0

    levels = [round(picture_of(image).pixels().mean() / 10) for image in raw[5:30]]
    assert set(np.diff(levels)) == {1, -19}
    assert set(np.diff([stamp_ns_of(image) for image in raw[5:30]])) == {100_000_000}
    assert picture_of(jpeg[0]).pixels().shape == (48, 64, 3)
    assert (lens_of(infos[0]).width, lens_of(infos[0]).fx) == (64, 50)
    assert raw[10].header in [info.header for info in infos]
    assert raw[10].header.frame_id == "front_optical"


def test_camera_shows_no_password(bench):
    camera = bench.start("atia", "camera", source="rtsp://admin:hunter2@127.0.0.1:1/live?token=hunter2")
    report = bench.status("atia_camera: capture", "cannot be opened")
    bench.until(lambda: "cannot be opened" in camera.said())
    (source,) = bench.call("atia_camera/get_parameters", GetParameters, names=["source"]).values
    assert "127.0.0.1:1/live" in report.message
    assert "hunter2" not in repr([report.message, report.values, camera.said(), source])


def test_ranging_replays_a_log_beside_a_simulated_radio(bench):
    rows = "".join(f"{t / 10},roof,phone,{5 + t / 10},-60,0.4\n" for t in range(600))
    (bench.folder / "log.csv").write_text("t,anchor,device,range_m,rssi_dbm,std_m\n" + rows)
    rig = "anchors: {roof: {parent: base_link, xyz: [0, 0, 2], frame: roof_antenna}}"
    (bench.folder / "rig.yaml").write_text(rig)
    ranges = bench.collect("atia_msgs/Range", "ranges")
    start_s = round(time.time()) + 0.5
    radios = {"radios__log__kind": "replay", "radios__log__file": "log.csv", "radios__sim__kind": "simulate"}
    ranging = bench.start("atia_ftm_driver", "ranging", rig="rig.yaml", start_time_s=start_s, **radios)
    assert bench.status("atia_ranging: sim", "simulated").level == "WARN"
    bench.status("atia_ranging: log", "ranging")
    bench.until(lambda: {it.device for it in ranges} == {"phone", "sim01", "sim02", "sim03"})
    assert bench.interrupt(ranging) == 0

    logged = next(it for it in reversed(ranges) if it.device == "phone")
    assert (logged.header.frame_id, logged.anchor, logged.rssi_dbm, logged.std_m) == (
        "roof_antenna",
        "roof",
        -60,
        0.4,
    )
    assert stamp_ns_of(logged) / 1e9 - start_s == pytest.approx(logged.range_m - 5, abs=1e-3)
    assert math.isnan(next(it for it in ranges if it.device == "sim01").std_m)


def test_ranging_runs_the_configured_radios_and_passes_on_only_their_listed_devices(bench):
    module, port = os.openpty()
    (bench.folder / "uwb").symlink_to(os.ttyname(port))
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        address = probe.getsockname()
    iw = bench.folder / "iw"
    iw.write_text(
        "#!/bin/sh\nread peer rest\nprintf 'Peer %s:\\nFTM\\nRTT_AVG: 20000\\nRTT_SPREAD: 1\\n' $peer\n"
    )
    iw.chmod(0o755)
    (bench.folder / "atia.yaml").write_text(f"""
        radios:
          wifi: {{kind: iw, interface: wlan9, program: iw, devices: {{Jörg B.: 02:5e:00:00:00:04 cf=2437}}}}
          uwb: {{kind: dwm1001, port: uwb, devices: [0090, 1E10]}}
          phones: {{kind: udp, listen: {address[1]}, devices: {{ann: no}}}}
          board: {{kind: esp32, port: usb-unit_02:5E:00:00:00:05-if00, devices: [tag01]}}
    """)
    planned = plan(Arguments(config=bench.folder / "atia.yaml"), bench.folder)["nodes"][-1]["settings"]
    (bench.folder / "node.yaml").write_text(
        json.dumps({"/**": {"ros__parameters": planned}}, ensure_ascii=False)
    )
    ranges = bench.collect("atia_msgs/Range", "ranges")
    executable = Path(get_package_prefix("atia_ftm_driver"), "lib", "atia_ftm_driver", "ranging")
    ranging = bench.run(executable, "--ros-args", "--params-file", "node.yaml")

    def links():
        os.write(module, b"0090[0.00,0.00,0.00]=4.25 1E10[0.00,0.00,0.00]=5.00 7777[0.00,0.00,0.00]=6.00\r\n")
        readings = [{"anchor": "gate", "device": device, "range_m": 8} for device in ("no", "stranger")]
        phone.sendto(json.dumps({"ranges": readings}).encode(), address)
        return {(it.header.frame_id, it.device, round(it.range_m, 2)) for it in list(ranges)}

    with socket.socket(type=socket.SOCK_DGRAM) as phone:
        bench.until(lambda: len(links()) >= 4)
        assert links() == {
            ("wifi", "Jörg B.", 3),
            ("uwb", "0090", 4.25),
            ("uwb", "1E10", 5),
            ("gate", "ann", 8),
        }
    assert bench.status("atia_ranging: phones", "not listed").level == "WARN"
    assert bench.status("atia_ranging: board", "plug the radio in").level == "ERROR"
    bench.until(lambda: "plug the radio in" in ranging.said())
    assert bench.interrupt(ranging) == 0
    assert "02:5e" not in repr([ranging.said(), bench.statuses]).lower()
    os.close(module)
    os.close(port)


@pytest.mark.parametrize(
    ("node", "parameters", "cause"),
    [
        (("atia", "camera"), {"sorce": "x.mp4"}, "`sorce` is not a known key; did you mean `source`?"),
        (("atia", "camera"), {"latency_s": 99}, "should be less than or equal to 10"),
        (("atia", "camera"), {"calibration": "absent.yaml"}, "absent.yaml: No such file"),
        (("atia_labeler", "labeler"), {"recorder__budget": 5}, "did you mean `budget_gb`?"),
        (("atia_ftm_driver", "ranging"), {"radios__sim__kind": "simulate"}, "all of them in one frame"),
        (("atia_ftm_driver", "ranging"), {"radios__a__kind": "esp32", "radios__a__port": "p"}, "list either"),
    ],
)
def test_bad_parameter_is_an_error(bench, node, parameters, cause):
    process = bench.start(*node, **parameters)
    assert process.wait(60) == 2
    assert cause in process.said()
    assert "Traceback" not in process.said()


def test_parameters_have_descriptions_and_ranges(bench):
    bench.start("atia_labeler", "labeler", recorder__split_s=10)
    names = bench.call("atia_labeler/list_parameters", ListParameters).result.names
    own = [name for name in names if name not in ("use_sim_time", "start_type_description_service")]
    described = bench.call("atia_labeler/describe_parameters", DescribeParameters, names=own).descriptors
    assert all(it.description and it.read_only for it in described)
    (limits,) = described[own.index("recorder.split_s")].floating_point_range
    assert (limits.from_value, limits.to_value) == (1, 3600)
    (value,) = bench.call("atia_labeler/get_parameters", GetParameters, names=["recorder.split_s"]).values
    assert value.double_value == 10


def test_input_finds_a_best_effort_compressed_camera(bench):
    heard = []
    images = Input(bench.node, "front/image_raw", IMAGES, 5, heard.append)
    publisher = bench.publisher(
        "sensor_msgs/CompressedImage", "front/image_raw/compressed", qos_profile_sensor_data
    )
    image = encode.jpeg(encode.header(1, "front"), Picture(pixels=np.zeros((8, 8, 3), np.uint8)))
    bench.until(lambda: images.adapt() or publisher.publish(image) or heard)
    assert images.silence() is None


def test_polled_input_gets_a_latched_message_and_only_when_it_is_polled(bench):
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    bench.publisher("atia_msgs/Range", "ranges", latched).publish(
        encode.range(Range(1, "a", "d", 2, (0, 0, 0)), "a")
    )
    heard = []
    ranges = PolledInput(bench.node, "ranges", ("atia_msgs/msg/Range",), 5, heard.append)
    ranges.adapt()
    time.sleep(0.5)
    assert not heard
    bench.until(lambda: ranges.poll() or heard)
    assert heard[0].range_m == 2


def test_silent_input_names_the_likely_cause(bench):
    bench.publisher("sensor_msgs/Image", "front/image_raw")
    bench.publisher("atia_msgs/Range", "ranges")

    def silence(topic):
        return Input(bench.node, topic, IMAGES, 5, print).silence()

    assert silence("front/image") == "nothing publishes /front/image; these have its type: /front/image_raw"
    assert silence("front/image_raw").startswith("/front/image_raw is silent; it has a publisher")
