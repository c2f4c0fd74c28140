"""Workers as other machines: each in its own network namespace, with its own disk for all that it writes."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress

import pytest
from sqlalchemy import func, make_url, select

from benchmarks.running import CUTIS, clean_environment
from cutis.storage.tables import jobs, masks
from tests.helpers import lesion_jpeg

HOST = "198.18.{}.1"


def run(command):
    subprocess.run(command.split(), check=True)


def relay(listener, port):
    """The servers listen on loopback alone."""

    def pour(source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    with suppress(OSError):
        while True:
            pair = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
            for ends in (pair, pair[::-1]):
                ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=pour, args=ends, daemon=True).start()


class Machine:
    def __init__(self, number, queue, settings, disk, stack):
        self.name, host = f"cutis{os.getpid()}n{number}", HOST.format(number)
        run(f"ip netns add {self.name}")
        stack.callback(run, f"ip netns delete {self.name}")
        run(f"ip link add {self.name} type veth peer name wire netns {self.name}")
        stack.callback(run, f"ip link delete {self.name}")
        run(f"ip address add {host}/24 dev {self.name}")
        run(f"ip -n {self.name} address add {host}0/24 dev wire")
        run(f"ip -n {self.name} link set wire up")
        self.plug("up")
        urls = settings.database_url.get_secret_value(), settings.redis_url.get_secret_value()
        for port in (*(make_url(url).port for url in urls), settings.s3_url.port):
            listener = stack.enter_context(socket.create_server((host, port)))
            threading.Thread(target=relay, args=(listener, port), daemon=True).start()
        variables = dict(
            line.replace('"', "").split("=", 1)
            for line in settings.as_env_file().replace("127.0.0.1", host).splitlines()
        )
        variables |= {"CUTIS_LEASE_SECONDS": 4, "CUTIS_HOME": disk, "TMPDIR": disk, "HOME": disk}
        # `ip netns exec` also gives it its own mounts.
        script = f'mount -t tmpfs disk {disk} && exec "$@"'
        command = ["ip", "netns", "exec", self.name, "sh", "-c", script, "sh", *CUTIS, "worker", queue, "--processes=1"]
        self.process = subprocess.Popen(command, env=clean_environment(**variables), start_new_session=True)
        stack.callback(self.switch_off)

    def plug(self, state):
        run(f"ip link set {self.name} {state}")

    def switch_off(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def can_make_namespaces():
    linux_root = sys.platform == "linux" and os.geteuid() == 0 and shutil.which("ip")
    return linux_root and not subprocess.run(["unshare", "--net", "--mount", "true"], check=False).returncode


@pytest.mark.skipif(not can_make_namespaces(), reason="needs root, iproute2 and network namespaces")
def test_workers_join_leave_and_are_cut_off_in_mid_study(clinic, servers, owner, tmp_path):
    def send(batch):
        return clinic.send({f"{batch}-{n}.jpg": lesion_jpeg(n % 4) for n in range(48)})[0]

    def until(condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def working():
        return owner.scalar(select(func.count()).where(jobs.c.token.is_not(None), jobs.c.stage != "segment"))

    with ExitStack() as stack:
        study = send("a")
        first, _ = (Machine(n, queue, servers.settings, tmp_path, stack) for n, queue in ((1, "cpu"), (2, "gpu")))
        until(working)
        first.plug("down")
        second = Machine(3, "cpu", servers.settings, tmp_path, stack)
        until(lambda: not clinic.call("GET", f"/studies/{study}")["counts"]["pending"])

        send("b")
        until(working)
        second.process.terminate()
        assert (second.process.wait(60), working()) == (0, 0)
        first.plug("up")
        until(lambda: not clinic.call("GET", f"/studies/{study}")["counts"]["pending"])
    assert clinic.call("GET", f"/studies/{study}")["counts"]["ok"] == 96
    assert owner.scalar(select(func.count()).where(masks.c.clinic_id == clinic.account.clinic_id)) == 96
