import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import numpy as np
import pytest

from atia.capture import Capture
from atia.settings import CaptureSettings
from atia_core.health import Level
from atia_core.picture import Picture


def until(condition):
    deadline_s = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


@contextmanager
def capturing(**settings):
    frames = []
    capture = Capture(CaptureSettings(**settings), None, time.time_ns(), lambda *frame: frames.append(frame))
    yield capture, frames
    capture.close()


@pytest.fixture
def network_camera():
    """Motion JPEG on loopback. Clearing `up` cuts its stream."""
    up, jpeg = Event(), Picture(pixels=np.full((48, 64, 3), 90, np.uint8)).jpeg()

    class Stream(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if up.is_set() else 503)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(OSError):
                while up.is_set():
                    self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\n\r\n" + jpeg + b"\r\n")
                    time.sleep(0.02)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Stream) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://admin:secret@127.0.0.1:{server.server_port}/video", up
        up.clear()
        server.shutdown()


def test_a_stream_is_awaited_and_opened_again_when_it_breaks(network_camera, monkeypatch):
    monkeypatch.delenv("http_proxy", raising=False)
    address, up = network_camera
    with capturing(source=address, latency_s=5) as (capture, frames):
        until(lambda: "cannot be opened" in capture.status().message)
        up.set()
        until(lambda: frames)
        assert capture.status().level == Level.OK
        assert frames[0][0] < time.time_ns() - 5e9
        up.clear()
        until(lambda: capture.status().level == Level.ERROR)
        assert "secret" not in repr(capture.status())
        frames.clear()
        up.set()
        until(lambda: frames)
        assert capture.status().values["connections"] == 2
        assert frames[-1][1].mean() == pytest.approx(90, abs=2)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("97", "/dev/video97 does not exist"),
        ("/dev/null", "check that it is a camera"),
        (__file__ + "x", "does not exist"),
    ],
)
def test_a_source_that_is_no_camera_is_named(source, cause):
    with capturing(source=source) as (capture, frames):
        until(lambda: cause in capture.status().message)
        assert not frames
