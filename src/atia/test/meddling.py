"""Runs `atia label`, does something to it while a worker is storing frames, and prints what came of it.

python meddling.py ACTION ARGUMENT...
"""

import fcntl
import json
import os
import secrets
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

HEAD = "127.0.0.2:6399"


def start_two_nodes():
    """It runs in namespaces of its own, so they end with it."""
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0"}
    start = [
        sys.executable,
        "-m",
        "ray.scripts.scripts",
        "start",
        "--num-cpus=1",
        "--object-store-memory=80000000",
    ]
    for role in (
        ["--head", "--node-ip-address=127.0.0.2", "--port=6399", "--include-dashboard=false"],
        [f"--address={HEAD}", "--node-ip-address=127.0.0.3"],
    ):
        subprocess.run([*start, *role], check=True, stdout=sys.stderr)


def storing_workers(processes):
    for process in processes:
        with suppress(psutil.Error, OSError):
            parts = [Path(it.path).parent for it in process.open_files() if "/.parts/" in it.path]
            if "label" not in process.cmdline() and any((part / "images").exists() for part in parts):
                yield process


def main(action, *arguments):
    if os.getpid() == 1:
        fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # Brings loopback up.
    os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    if action == "two_nodes":
        start_two_nodes()
        arguments += ("--ray", HEAD)
    killed, nodes, listening, seen = set(), set(), set(), set()
    with tempfile.TemporaryFile("w+") as said:
        driver = psutil.Popen([sys.executable, "-m", "atia", "label", *arguments], stdout=said, stderr=said)
        while driver.poll() is None:
            seen.update(processes := psutil.Process().children(recursive=True))
            if action == "watch":
                listening.update(it.laddr.ip for it in psutil.net_connections("tcp") if it.status == "LISTEN")
            for worker in set(storing_workers(processes)) - killed:
                with suppress(psutil.Error):
                    nodes.add(worker.ppid())
                    if action in ("interrupt", "kill_driver") and not killed:
                        driver.send_signal(signal.SIGINT if action == "interrupt" else signal.SIGKILL)
                        killed.add(worker)
                    elif action == "kill_workers" or (action in ("kill_worker", "two_nodes") and not killed):
                        worker.kill()
                        killed.add(worker)
            time.sleep(0.02)
        said.seek(0)
        report = {
            "status": driver.returncode,
            "said": said.read(),
            "killed": len(killed),
            "nodes": len(nodes),
        }
    if action in ("interrupt", "kill_driver"):
        report["survivors"] = sum(it.status() != "zombie" for it in psutil.wait_procs(seen, 3)[1])
    print(json.dumps(report | {"listening": sorted(listening)}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as os.environ["RAY_TMPDIR"]:
        (stale := Path(os.environ["RAY_TMPDIR"], "ray/ray_current_cluster")).parent.mkdir()
        if sys.argv[1] == "watch":
            stale.write_text(HEAD)  # As a cluster that has crashed leaves it.
        main(*sys.argv[1:])
