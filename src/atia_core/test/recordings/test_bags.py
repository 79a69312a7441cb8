"""What real robots put in their bags."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from rosbags import rosbag1
from rosbags.typesys import Stores

from atia_core.poses import BODY_FROM_OPTICAL, Pose
from atia_core.recordings import open_recording
from atia_core.recordings.convert import convert_recording

S = 1_000_000_000


def transform(tape, parent, child, pose, stamp_ns=0):
    header = tape.make("std_msgs/Header", tape.make("builtin_interfaces/Time", *divmod(stamp_ns, S)), parent)
    at, turn = (
        tape.make("geometry_msgs/Vector3", *pose.xyz),
        tape.make("geometry_msgs/Quaternion", *pose.xyzw),
    )
    return tape.make(
        "geometry_msgs/TransformStamped", header, child, tape.make("geometry_msgs/Transform", at, turn)
    )


@pytest.fixture
def robot(tape, drive):
    """The same drive with REP 105's tree, whose `map` jumps 5 m after a second."""
    static = tape.on("/tf_static")[0]
    static.message.transforms = [
        transform(tape, "base_footprint", "camera_link", Pose.from_rpy((0, 0, 1.5), 0, np.radians(5), 0)),
        transform(tape, "/camera_link", "/front_optical", BODY_FROM_OPTICAL),
        transform(tape, "camera_link", "roof", Pose((-1, -0.5, 0.25))),
        transform(tape, "map", "pole", Pose((10, 4, 3))),
    ]
    static.log_ns += 3 * S
    for n, logged in enumerate(tape.on("/tf")):
        vehicle = Pose.from_rpy((n / 5, 0, 3), 0, 0, n / 100)
        logged.message.transforms = [
            transform(tape, "odom", "base_footprint", vehicle, logged.log_ns),
            transform(tape, "map", "odom", Pose((5.0 * (n > 10), 0, 0)), logged.log_ns),
        ]
        logged.log_ns += S // 2
    return tape


def test_tracking_is_in_odom_with_late_transforms_at_each_stamp(robot, converted, play):
    played, reference = play(robot), play(converted)
    frame_facts = [[facts for facts in it.facts() if facts[0] == "front"] for it in (played, reference)]
    assert frame_facts[0] == frame_facts[1]
    pole = [reading.anchor_xyz for reading in played.ranges if reading.anchor == "pole"]
    assert (pole[0], pole[-1]) == ((10, 4, 3), (5, 4, 3))


def test_converting_a_robots_bag_keeps_anchors_that_move_in_odom(robot, play, tmp_path):
    with open_recording(robot.mcap(tmp_path / "robot.mcap")) as recording:
        convert_recording(recording, tmp_path / "flat", conceal=str)
    assert play(tmp_path / "flat").facts() == play(robot).facts()


def test_world_and_ground_frames_can_be_chosen(robot, play, refusal):
    last = play(robot, world_frame="map", ground_frame="odom").frames[-1]
    assert (last.world_from_camera[0, 3], last.height_m) == pytest.approx((9.4, 4.5))
    assert "set `world_frame` to one of camera_link, base_footprint, odom, map" in refusal(
        robot, world_frame="earth"
    )
    assert "`floor`" in refusal(robot, ground_frame="floor")


def test_rig_overrides_a_transform_and_keeps_the_vehicles_motion(robot, play, refusal):
    rig = {"cameras": {"front": {"parent": "base_footprint", "xyz": (0, 0, 2), "rpy_deg": (0, 0, 0)}}}
    last = play(robot, rig=rig).frames[-1]
    assert [*last.world_from_camera[:3, 3], last.height_m] == pytest.approx([4.4, 0, 5, 2])
    rig["cameras"]["front"]["parent"] = "base_lnk"
    assert "no frame `base_lnk`" in refusal(robot, rig=rig)


def test_break_in_the_tree_is_refused_and_not_taken_for_a_fixed_camera(robot, refusal):
    del robot.on("/tf_static")[0].message.transforms[0]
    assert "no transform joins `odom` to the camera" in refusal(robot)


def test_images_stamped_with_the_body_frame_are_refused(robot, play, refusal):
    expected = play(robot).facts()
    for logged in robot.on("compressed") + robot.on("camera_info") + robot.on("detections"):
        logged.message.header.frame_id = "camera_link"
    assert "`camera_link` seems to be a body frame" in refusal(robot)
    assert play(robot, camera_axes="body").facts() == expected


@pytest.mark.parametrize(
    ("topics", "cause"),
    [
        (["camera_info"], "no camera info for /front/image_raw/compressed"),
        (["/tf", "/tf_static"], "nothing gives the pose of the camera's frame `front_optical`"),
        (["/tf_static"], "no position in `world` for anchor pole, roof"),
        (["/ranges"], "no ranges"),
        (["compressed", "detections"], "no images"),
    ],
)
def test_missing_topic_is_named(tape, refusal, topics, cause):
    for topic in topics:
        tape.drop(tape.on(topic))
    assert "tape.mcap" in refusal(tape) and cause in refusal(tape)


def test_camera_info_may_come_once_late_and_unstamped(tape, converted, play):
    first, *others = tape.on("camera_info")
    tape.drop(others)
    first.message.header.stamp.sec, first.log_ns = 0, first.log_ns + S
    played = play(tape)
    assert played.facts() == play(converted).facts()
    assert not played.problems


def change_info(tape, **fields):
    for logged in tape.on("camera_info"):
        logged.message = replace(logged.message, **fields)


def test_zero_k_or_zero_p_gives_way_to_the_other_and_both_are_refused(tape, play, refusal):
    change_info(tape, k=np.zeros(9))
    assert play(tape).frames[0].lens.fy == 152
    change_info(tape, p=np.zeros(12))
    assert "on /front/camera_info, the camera is not calibrated" in refusal(tape)


def test_rectified_images_take_p_and_no_distortion(tape, play):
    change_info(tape, p=np.array([140.0, 0, 81, 0, 0, 141, 59, 0, 0, 0, 1, 0]))
    for logged in tape.on("compressed"):
        logged.topic = "/front/image_rect_color/compressed"
    lens = play(tape).frames[0].lens
    assert (lens.fx, lens.cx, lens.distortion) == (140, 81, ())
    assert play(tape, rectified=False).frames[0].lens.distortion[0] == -0.1


def test_region_and_binning_are_applied_to_the_calibration(tape, play):
    roi = tape.make("sensor_msgs/RegionOfInterest", 100, 40, 240, 320, False)
    k = np.array([300.0, 0, 260.5, 0, 300, 160.5, 0, 0, 1])
    change_info(tape, width=640, height=480, k=k, roi=roi, binning_x=2, binning_y=2)
    played = play(tape)
    lens = played.frames[0].lens
    assert (lens.width, lens.height, lens.fx, lens.cx, lens.cy) == (160, 120, 150, 80, 60)
    assert not played.problems


def make_raw(tape, logged, width=160, height=120):
    pixels = np.tile(np.array([200, 100, 0], np.uint8), width * height)
    image = tape.make("sensor_msgs/Image", logged.message.header, height, width, "rgb8", 0, width * 3, pixels)
    return replace(logged, topic="/front/image_raw", message=image, type="sensor_msgs/msg/Image")


def test_lens_follows_a_change_of_resolution_in_raw_images(tape, play):
    images = tape.on("compressed")
    tape.drop(images)
    tape += [make_raw(tape, logged, *((320, 240) if n > 5 else ())) for n, logged in enumerate(images)]
    frames = play(tape).frames
    assert [frame.lens.fx for frame in frames] == [150] * 6 + [300] * 6
    assert frames[0].picture.pixels()[0, 0].tolist() == [0, 100, 200]


def test_raw_twin_and_depth_images_need_no_choice(tape, converted, play):
    raw = [make_raw(tape, logged) for logged in tape.on("compressed")]
    tape += raw[::2] + [replace(logged, topic="/front/depth") for logged in raw]
    assert play(tape).facts() == play(converted).facts()


def test_of_two_cameras_the_chosen_one_gets_its_own_calibration_and_detections(tape, play, refusal):
    for logged in copy.deepcopy(tape.on("compressed") + tape.on("camera_info")):
        logged.message.header.frame_id = "rear_optical"
        tape.append(replace(logged, topic=logged.topic.replace("front", "rear")))
    for logged in tape.on("/rear/camera_info"):
        logged.message.k = logged.message.k * [2, 1, 1, 1, 2, 1, 1, 1, 1]
    tape.on("/tf_static")[0].message.transforms.append(
        transform(tape, "front_optical", "rear_optical", Pose())
    )
    assert "set `image_topic` to one of /front/image_raw/compressed, /rear/" in refusal(tape)
    assert "these do: /front/image_raw/compressed" in refusal(tape, image_topic="/frnt/image_raw")
    front, rear = (play(tape, image_topic=f"{name}/image_raw").frames[0] for name in ("front", "rear"))
    assert (front.camera, front.lens.fx, len(front.detections)) == ("front", 150, 1)
    assert (rear.camera, rear.lens.fx, rear.detections) == ("rear", 300, None)
    assert front.recording == rear.recording
    rig = {"cameras": {"front": {"height_m": 9}}}
    assert play(tape, image_topic="/rear/image_raw", rig=rig).frames[0].height_m == 1.5


def test_corrupt_images_are_counted_and_keep_their_numbers(tape, play, capfd):
    images = tape.on("compressed")
    images[0].message.data = images[0].message.data[:-30]
    images[3].message.data = np.zeros(0, np.uint8)
    played = play(tape)
    assert [frame.index for frame in played.frames] == [1, 2, *range(4, 12)]
    assert played.frames[0].t_s == 0.2
    assert played.problems.total() == 2
    assert capfd.readouterr().err == ""


def test_video_codec_in_place_of_images_is_a_fault(tape, refusal):
    for logged in tape.on("compressed"):
        logged.message = replace(logged.message, format="h264", data=np.arange(99, dtype=np.uint8))
    assert "'h264'" in refusal(tape)


def test_late_shuffled_and_repeated_messages_are_put_in_order(tape, converted, play):
    rng = np.random.default_rng(1)
    tape.append(replace(tape.on("compressed")[-1]))
    for logged in tape:
        logged.log_ns += int(rng.integers(0, 0.9 * S)) + 20 * S * logged.topic.endswith("detections")
    played = play(tape)
    assert played.facts() == play(converted).facts()
    assert played.problems.pop("frames out of order (sorted and used)")
    assert played.problems == {"frames skipped for repeating a stamp": 1}


def set_back(messages, back_ns):
    for logged in messages:
        for stamped in getattr(logged.message, "transforms", [logged.message]):
            stamp = stamped.header.stamp
            stamp.sec, stamp.nanosec = divmod(stamp.sec * S + stamp.nanosec - back_ns, S)


def test_looped_replay_is_refused_with_the_place_to_split_it(tape, refusal):
    tape += [replace(logged, log_ns=logged.log_ns + 4 * S) for logged in tape]
    (message,) = refusal(tape).splitlines()
    assert "/front/image_raw/compressed jumps back by 2.2 s" in message and "at 1004.000 s" in message


@pytest.mark.parametrize("topic", ["compressed", "/ranges", "/tf"])
def test_any_clock_that_is_set_back_is_refused(tape, refusal, topic):
    set_back([logged for logged in tape.on(topic) if logged.log_ns > 1001 * S], int(1.25 * S))
    assert f"{topic} jumps back by 1." in refusal(tape)


@pytest.mark.parametrize("topic", ["compressed", "/ranges", "/tf"])
def test_one_very_late_message_is_no_jump(tape, converted, play, topic):
    tape.on(topic)[1].log_ns += int(1.5 * S)
    assert play(tape).facts() == play(converted).facts()


def test_corrected_bag_is_the_same_recording_and_says_what_changed(robot, tmp_path):
    def known_by():
        with open_recording(robot.mcap(tmp_path / "robot.mcap")) as recording:
            return {"identity": recording.identity, **recording.digests()}

    def noticed(before):
        return {part for part, digest in known_by().items() if digest != before[part]}

    before, static = known_by(), robot.on("/tf_static")[0].message.transforms
    static[3].transform.translation.z = 2.0
    assert noticed(before) == {"anchors"}
    static[0].transform.translation.z = 1.6
    change_info(robot, d=np.zeros(5))
    assert noticed(before) == {"anchors", "poses", "calibration"}
    robot.drop(robot.on("compressed")[-1:])
    assert "identity" in noticed(before)


def test_resuming_starts_at_the_same_frame(converted, play):
    frames = play(converted, from_index=7).frames
    assert [(frame.index, round(frame.t_s, 3)) for frame in frames[:2]] == [(7, 1.4), (8, 1.6)]
    assert round(frames[0].picture.pixels().mean() / 20) == 7


def test_frames_that_a_slow_detector_passed_over_say_so(tape, play):
    tape.drop(tape.on("detections")[1::2])
    assert [frame.detections is None for frame in play(tape).frames] == [False, True] * 6


def test_detections_with_stamps_of_their_own_are_not_guessed_at(tape, play, refusal):
    for logged in tape.on("detections"):
        logged.message.header.stamp.nanosec += 70_000_000
    assert "copy each image's header" in refusal(tape)
    assert not play(tape, detections_topic="none").recording.has_detections


def old_detections(tape, logged, store, class_id, *tracking):
    def make(name, *fields):
        return store.types[name.replace("/", "/msg/")](*fields)

    old = logged.message.header
    header = make("std_msgs/Header", *(() if tracking else (0,)), old.stamp, old.frame_id)
    pose = tape.on("detections")[0].message.detections[0].results[0].pose
    results = [make("vision_msgs/ObjectHypothesisWithPose", name, score, pose) for name, score in class_id]
    box = make("vision_msgs/BoundingBox2D", make("geometry_msgs/Pose2D", 50.0, 40.0, 0.0), 20.0, 60.0)
    image = make("sensor_msgs/Image", header, 0, 0, "", 0, 0, np.zeros(0, np.uint8))
    detection = make("vision_msgs/Detection2D", header, results, box, image, *tracking)
    return make("vision_msgs/Detection2DArray", header, [detection, replace(detection, results=results[:1])])


def old_layout(id_type, tracking=""):
    return {
        "ObjectHypothesisWithPose": f"{id_type} id; float64 score; geometry_msgs/PoseWithCovariance pose",
        "BoundingBox2D": "geometry_msgs/Pose2D center; float64 size_x; float64 size_y",
        "Detection2D": "std_msgs/Header header; ObjectHypothesisWithPose[] results; BoundingBox2D bbox; "
        f"sensor_msgs/Image source_img{tracking}",
        "Detection2DArray": "std_msgs/Header header; Detection2D[] detections",
    }


def test_foxy_detections_are_read_though_the_bag_does_not_define_them(tape, play):
    store = tape.store_with(old_layout("string", "; bool is_tracking; string tracking_id"), Stores.ROS2_FOXY)
    for logged in reversed(tape.on("detections")):
        array = old_detections(tape, logged, store, [("dog", 0.2), ("Car", 0.7)], False, "")
        logged.message = bytes(store.serialize_cdr(array, logged.type))
    boxes = play(tape).frames[3].detections
    assert (boxes.names.tolist(), boxes.scores.tolist()) == (["car", "dog"], [0.7, 0.2])
    assert boxes.xyxy[0].tolist() == [40, 10, 60, 70]


def test_ros1_detections_take_their_names_from_the_settings(tape, play, tmp_path):
    store = tape.store_with(old_layout("int64"), Stores.ROS1_NOETIC)
    tape.rosbag1(tmp_path / "drive_0.bag")
    with rosbag1.Writer(tmp_path / "drive_1.bag") as writer:
        topic = writer.add_connection(
            "/detectnet/detections", "vision_msgs/msg/Detection2DArray", typestore=store
        )
        for logged in tape.on("detections"):
            array = old_detections(tape, logged, store, [(0, 0.2), (2, 0.7)])
            writer.write(topic, logged.log_ns, store.serialize_ros1(array, logged.type))
    played = play(tmp_path, class_names={2: "Car"})
    assert played.frames[3].detections.names.tolist() == ["car", "0"]
    assert played.problems == {"detections whose class is a number (name it in `class_names`)": 12}


def test_radios_on_several_topics_are_merged_unless_some_are_chosen(tape, play):
    for logged in tape.on("/ranges"):
        logged.topic = f"/{logged.message.anchor}/ranges"
    assert len(play(tape).ranges) == 64
    assert {reading.anchor for reading in play(tape, range_topics=["roof/ranges"]).ranges} == {"roof"}


@pytest.mark.parametrize("skew_s", [2, 86_400])
def test_clock_skew_is_measured_by_the_recorders_clock(tape, converted, play, refusal, skew_s):
    for logged in tape.on("/ranges"):
        logged.message.header.stamp.sec += skew_s
    said = refusal(tape) if skew_s > 10 else " ".join(play(tape).problems)
    assert f"-{skew_s}.00" in said
    corrected = play(tape, range_clock_offset_s=-skew_s)
    assert corrected.facts() == play(converted).facts()
    assert not corrected.problems


def test_corrupt_range_message_is_counted(tape, play):
    tape.on("/ranges")[5].message = b"\0\1\0\0garbled"
    played = play(tape)
    assert (len(played.ranges), played.problems) == (63, {"corrupt messages on /ranges": 1})
