# SPDX-License-Identifier: GPL-2.0-or-later
"""libslirp behind a port. It is restricted to the test's own sockets."""

import hashlib
import random
import re
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from harness import TIMEOUT, tcp_listening
from test_fabric_setups import booted

DATA = random.Random(1).randbytes(1_000_001)
DIGEST = hashlib.md5(DATA).hexdigest()
SERVER = "10.0.2.100"
GUEST_PORT = 7000


@pytest.fixture
def web_server(tmp_path):
    """Yields its port on the host's loopback interface."""
    (tmp_path / "file").write_bytes(DATA)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        # QEMU connects once, as it starts.
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield server.server_port


def forwarded_port(node):
    """QEMU chose it."""
    table = node.qmp("human-monitor-command",
                     **{"command-line": "info usernet"})
    return int(re.search(r"HOST_FORWARD.* 127\.0\.0\.1 +(\d+)", table)[1])


def test_dhcp_download_and_hostfwd(no_cluster, web_server):
    options = (f"restrict=on,guestfwd=tcp:{SERVER}:80-tcp:127.0.0.1:"
               f"{web_server},hostfwd=tcp:127.0.0.1:0-:{GUEST_PORT}")
    with booted(user_net=options, memory=384) as cluster:
        node, = cluster
        assert "driver: hca\n" in node.run("ethtool --driver eth0")
        assert "10.11.1.1/24" in node.run("ip address show ib0")
        assert "10.0.2.15/24" in node.run("ip address show eth0")

        assert DIGEST in node.run(
            f"busybox wget -qO /tmp/file http://{SERVER}/file && "
            "md5sum /tmp/file")

        job = node.start(f"busybox nc -l -p {GUEST_PORT} -e cat /tmp/file")
        job.wait_until(tcp_listening(GUEST_PORT))
        with socket.create_connection(("127.0.0.1", forwarded_port(node)),
                                      TIMEOUT) as connection:
            assert connection.makefile("rb").read() == DATA
