# SPDX-License-Identifier: GPL-2.0-or-later
"""What the driver shows of itself: counters, resources and debugfs."""

import json
import re

from harness import PORT, tcp_listening
from protocols import arranged

DEBUGFS = "/sys/kernel/debug/hca/*"
WRITE = "ib_write_bw -F -s 1000 -n 50"
QUERY_CAPS = "0x0006"


def counter(node, name):
    node.run(f"echo 0 | tee {PORT}/hw_counters/lifespan")
    return int(node.run(f"cat {PORT}/hw_counters/{name}"))


def test_hardware_counters(cluster):
    server, client = cluster
    writes = counter(server, "rx_write_requests")
    gaps = counter(server, "out_of_sequence")
    client.inject("drop opcode=write nth=7")
    cluster.pair(WRITE, f"{WRITE} node1")
    assert counter(server, "rx_write_requests") == writes + 50
    assert counter(server, "out_of_sequence") == gaps + 1
    assert f"rx_write_requests {writes + 50} " in server.run(
        "rdma statistic show link hca_0/1")


def test_counters_of_one_process(cluster):
    server, client = cluster
    auto = "rdma statistic qp set link hca_0/1 auto"
    command = "ib_write_bw -F -s 1000 --run_infinitely"
    with arranged(server, f"{auto} pid on", f"{auto} off"):
        job = server.start(command)
        job.wait_until(tcp_listening(18515))
        client.start(f"{command} node1")
        job.wait_until("rdma statistic qp show | grep -A1 'comm ib_write_bw' |"
                       "grep 'rx_write_requests [1-9]'")
        cluster.end_jobs()


def test_queues_are_listed(cluster):
    node = cluster[0]
    server = node.start("ibv_rc_pingpong --rx-depth 77")
    server.wait_until(tcp_listening(18515))
    qp, = (row for row in json.loads(node.run("rdma -j -dd resource show qp"))
           if row["comm"] == "ibv_rc_pingpong")
    assert (qp["type"], qp["state"], qp["drv_rq_posted"]) == ("RC", "INIT", 77)
    assert re.search(rf"qpn {qp['lqpn']} .* rq_posted 77",
                     node.run(f"cat {DEBUGFS}/qps"))
    assert " name hca-async@" in node.run(f"cat {DEBUGFS}/eqs")
    assert f"handle {qp['drv_handle']} " in node.run(f"cat {DEBUGFS}/qps")


def test_raw_commands_and_their_statistics(cluster):
    def raw(command):
        return node.run(f"cd {DEBUGFS} && echo {command} >raw_command && "
                        "cat raw_command").splitlines()

    def tally(opcode):
        found = re.search(rf"opcode {opcode} count (\d+) failed (\d+)",
                          node.run(f"cat {DEBUGFS}/commands"))
        return tuple(map(int, found.groups())) if found else (0, 0)

    node = cluster[0]
    count, failed = tally(QUERY_CAPS)
    status, *dump = raw(f"{QUERY_CAPS} 256 00000000 00000000")
    assert (status, len(dump)) == ("status 0x00", 16)
    node.inject("fail-command opcode=query-caps count=1")
    status, = raw(f"{QUERY_CAPS} 256 00000000 00000000")
    assert status != "status 0x00"
    assert tally(QUERY_CAPS) == (count + 2, failed + 1)
    assert node.attempt(f"cd {DEBUGFS} && echo 6 x >raw_command").status
