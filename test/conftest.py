"""Tests of the nodes, as processes over real DDS. `make test-nodes` builds them and sets the scene."""

import itertools
import os
import signal
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from threading import Thread

import cv2
import numpy as np
import pytest
import rclpy
from ament_index_python import get_package_prefix
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from std_srvs.srv import Trigger

from atia_core.nodes.messages import message_type

pytest_plugins = ["vehicle"]

PATIENCE_S = 40  # For what takes a second or two on an idle machine.
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would pass on its deafness.
_domains = itertools.cycle(range(70, 100))


class Bench:
    """The test's own node, and the processes that it starts."""

    def __init__(self, folder, domain):
        self.folder, self.processes, self.statuses = folder, [], defaultdict(list)
        self.context = rclpy.Context()
        rclpy.init(context=self.context, domain_id=domain)
        self.node = rclpy.create_node("bench", context=self.context)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._note, 100)
        self._executor = SingleThreadedExecutor(context=self.context)
        self._executor.add_node(self.node)
        self._spinning = True
        self._thread = Thread(target=self._spin)
        self._thread.start()

    def start(self, package, executable, **parameters):
        """Double underscores stand for the dots in a parameter's name."""
        command = [Path(get_package_prefix(package), "lib", package, executable), "--ros-args"]
        for name, value in parameters.items():
            command += ["-p", f"{name.replace('__', '.')}:={value}"]
        return self.run(*command)

    def run(self, *command, **options):
        log = self.folder / f"{len(self.processes)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                command,
                stdout=file,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                cwd=self.folder,
                **options,
            )
        process.said = log.read_text
        self.processes.append(process)
        return process

    def interrupt(self, process):
        """As Ctrl-C in a terminal does. Returns the exit status."""
        os.killpg(process.pid, signal.SIGINT)
        return process.wait(PATIENCE_S)

    def collect(self, type_name, topic, qos=100):
        messages = []
        self.node.create_subscription(message_type(type_name), topic, messages.append, qos)
        return messages

    def publisher(self, type_name, topic, qos=100):
        return self.node.create_publisher(message_type(type_name), topic, qos)

    def call(self, service, kind=Trigger, **fields):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        # The answer is lost if the server has not discovered this client yet.
        time.sleep(0.5)
        answer = client.call_async(kind.Request(**fields))
        self.until(answer.done)
        return answer.result()

    def until(self, condition):
        deadline_s = time.monotonic() + PATIENCE_S
        while not (outcome := condition()):
            latest = {
                name: statuses[-1].message for name, statuses in list(self.statuses.items()) if statuses
            }
            assert time.monotonic() < deadline_s, f"it never happened; the diagnostics say {latest}"
            time.sleep(0.05)
        return outcome

    def status(self, name, words=""):
        """Waits for a new status with these words. Its `reports` counts those that came till then."""
        known = len(self.statuses[name])
        found = self.until(lambda: [it for it in self.statuses[name][known:] if words in it.message])[0]
        return Report(found, self.statuses[name].index(found, known) - known + 1)

    def close(self):
        for process in self.processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            print(process.said())
        self._spinning = False
        self._thread.join()
        self._executor.shutdown()
        self.node.destroy_node()
        rclpy.shutdown(context=self.context)

    def _spin(self):
        while self._spinning:
            self._executor.spin_once(timeout_sec=0.05)

    def _note(self, message):
        for status in message.status:
            self.statuses[status.name].append(status)


class Report:
    def __init__(self, status, reports):
        self.level, self.message = ("OK", "WARN", "ERROR")[status.level[0]], status.message
        self.values, self.reports = {pair.key: pair.value for pair in status.values}, reports


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """Each test has a domain of its own, so that it never hears the nodes that an earlier one killed."""
    domain = next(_domains)
    monkeypatch.setenv("ROS_DOMAIN_ID", str(domain))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path / "log"))
    bench = Bench(tmp_path, domain)
    yield bench
    bench.close()


@pytest.fixture
def small_disk(tmp_path):
    """A real file system of 6 MB."""
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=6m", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("no file system can be mounted here")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture
def video_file(tmp_path):
    """Makes 2 s of video, each frame 10 levels brighter than the last."""

    def make(size):
        writer = cv2.VideoWriter(str(tmp_path / "video.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, size)
        for level in range(0, 200, 10):
            writer.write(np.full((*size[::-1], 3), level, np.uint8))
        writer.release()
        return tmp_path / "video.avi"

    return make
