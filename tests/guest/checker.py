# SPDX-License-Identifier: GPL-2.0-or-later
"""Checked traffic between two nodes."""

import re

from harness import tcp_listening

CHECKER_PORT = 18600


def start_checkers(server, client, options):
    return [node.start(f"hca-check --{role} {server.name} {options}")
            for node, role in ((server, "listen"), (client, "connect"))]


def check_traffic(server, client, options):
    listening = server.start(f"hca-check --listen {server.name} {options}")
    listening.wait_until(tcp_listening(CHECKER_PORT))
    outputs = (client.run(f"hca-check --connect {server.name} {options}"),
               listening.wait())
    assert all(re.search(r"ok: bytes=[1-9]", output) for output in outputs)
