<?xml version="1.0"?>
<?xml-model href="http://download.ros.org/schema/package_format3.xsd" schematypens="http://www.w3.org/2001/XMLSchema"?>
<package format="3">
  <name>atia</name>
  <version>0.1.0</version>
  <description>Turns a camera and a few ranging radios into a training set: the launch file, the camera and rig nodes, and the atia command.</description>
  <maintainer email="maintainers@atia.example">The Atia maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- The Python libraries that Ubuntu lacks, or has too old, are in requirements-ros.txt. -->
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>atia_core</exec_depend>
  <exec_depend>atia_ftm_driver</exec_depend>
  <exec_depend>atia_fusion</exec_depend>
  <exec_depend>atia_labeler</exec_depend>
  <exec_depend>atia_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-venv</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2bag</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosbag2_interfaces</exec_depend>
  <exec_depend>rosbag2_storage_default_plugins</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_ros_py</exec_depend>

  <test_depend>launch_pytest</test_depend>
  <test_depend>tf2_msgs</test_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
