# SPDX-License-Identifier: GPL-2.0-or-later
"""Our RoCE, as the kernel's Soft-RoCE, scapy and tshark judge it."""

import importlib
import re
from contextlib import contextmanager

import pytest
from fabrics import tshark
from harness import cm_listening, tcp_listening
from hcavm import host
from hcavm.machine import DEVICE_ID
from interfaces import changes, gid_index
from protocols import PACKAGES
from test_traffic import BASIC, SENDS, WRITES, operations_seen

pytestmark = pytest.mark.cluster(packages=PACKAGES, models=("native", "rxe"))

ADDRESSES = {"ipv4": "10.11.1.{}", "ipv6": "fd11:1::{}"}
DEVICES = {1: "hca_0", 2: "rxe0"}
OPERATIONS = {"rc": BASIC, "uc": WRITES, "ud": SENDS}
PERFTESTS = ("ib_send_bw -s 10001", "ib_write_bw -s 10001",
             "ib_read_bw -s 10001 -o 16",
             "ib_atomic_bw -A FETCH_AND_ADD -o 16",
             "ib_atomic_bw -A CMP_AND_SWAP -o 16")
ITERATIONS = 200
DROPS = ("port_too_short", "too_long", "malformed", "bad_icrc",
         "wrong_address", "send_discards")
# tshark would take random payloads for these protocols, and find fault.
PAYLOAD_GUESSES = ("rpcrdma_infiniband", "mellanox_eoib", "eth_over_ib")

either_family = pytest.mark.parametrize("family", ADDRESSES)
either_server = pytest.mark.parametrize("server", ["native", "rxe"])


def address_of(node, family):
    return ADDRESSES[family].format(node.vm.number)


def index_of(node, family):
    return gid_index(node, address_of(node, family),
                     device=DEVICES[node.vm.number])


def in_roles(cluster, server):
    return cluster.nodes if server == "native" else cluster.nodes[::-1]


@contextmanager
def link(cluster, lossy):
    """Our adapter must find no fault in the frames of either end."""
    ours = cluster[0]
    if lossy:
        ours.inject("drop rate=1% dir=out seed=1\ndrop rate=1% dir=in seed=2")
    with changes(ours) as counted:
        yield
    assert [name for name in DROPS if counted[name]] == []
    assert all(rule["hits"] for rule in ours.show("faults"))
    assert len(ours.show("faults")) == 2 * lossy


def check(cluster, family, options):
    """Both ends send. Returns the operations that both found right."""
    jobs = [node.start(f"hca-check --{role} node1 --events --max-size 100000 "
                       f"--gid-index {index_of(node, family)} {options}")
            for node, role in zip(cluster, ("listen", "connect"))]
    return set.intersection(*(operations_seen(job.wait()) for job in jobs))


def rping(server, client, family, count):
    command = f"rping -V -v -C {count} -S 20001 -a {address_of(server, family)}"
    listener = server.start(f"{command} -s >/dev/null")
    listener.wait_until(cm_listening())
    assert client.run(f"{command} -c | grep -c '^ping data: rdma-ping-'"
                      ).split()[-1] == str(count)
    listener.wait()


def perftest(server, client, family, command):
    # On a busy host, timing the CPU may fail (-F), and ACKs are late (-u).
    command += f" -F -u 17 -n {ITERATIONS} -x"
    listener = server.start(f"{command} {index_of(server, family)}")
    listener.wait_until(tcp_listening(18515))
    output = client.run(f"{command} {index_of(client, family)} {server.name}")
    assert re.search(rf"^ *\d+\s+{ITERATIONS}\s", output, re.MULTILINE), output
    listener.wait()


@either_family
@pytest.mark.parametrize("transport", OPERATIONS)
def test_checked_traffic(cluster, transport, family):
    with link(cluster, lossy=False):
        assert check(cluster, family, f"--transport {transport} --rounds 4"
                     ) == OPERATIONS[transport]


@either_family
@pytest.mark.parametrize("rounds", [
    3, pytest.param(24, marks=pytest.mark.full)])
def test_checked_traffic_with_losses(cluster, family, rounds):
    """Soft-RoCE mishandles retries of fences, and near empty requests."""
    operations = BASIC - {"fence"}
    options = (f"--rounds {rounds} --mtu 1024 --no-empty "
               f"--ops {','.join(operations)}")
    with link(cluster, lossy=True):
        assert check(cluster, family, options) == operations


@either_family
@either_server
@pytest.mark.parametrize("lossy", [False, True], ids=["whole", "lossy"])
def test_rping(cluster, server, family, lossy):
    with link(cluster, lossy):
        rping(*in_roles(cluster, server), family, 60 if lossy else 10)


@either_server
@pytest.mark.parametrize("family, lossy", [
    ("ipv4", False),
    pytest.param("ipv6", False, marks=pytest.mark.full),
    pytest.param("ipv4", True, marks=pytest.mark.full),
    pytest.param("ipv6", True, marks=pytest.mark.full)])
def test_perftest(cluster, server, family, lossy):
    with link(cluster, lossy):
        for command in PERFTESTS:
            perftest(*in_roles(cluster, server), family, command)


def scapy_module(name):
    host.install(["python3-scapy"])
    return importlib.import_module(f"scapy.{name}")


def icrc_by_scapy(frame):
    roce = scapy_module("contrib.roce")
    again = frame.copy()
    del again[roce.BTH].icrc
    return type(frame)(bytes(again))[roce.BTH].icrc


@contextmanager
def recording(node, capture):
    node.qmp("qom-set", path=DEVICE_ID, property="capture", value=str(capture))
    try:
        yield
    finally:
        node.qmp("qom-set", path=DEVICE_ID, property="capture", value="")


def undecoded(capture):
    return tshark(
        capture, "_ws.malformed || (udp || eth.type == 0x8915) && !infiniband",
        options=[f"--disable-heuristic={name}" for name in PAYLOAD_GUESSES])


def test_capture(cluster, tmp_path):
    capture = tmp_path / "roce.pcap"
    with recording(cluster[0], capture):
        for family in ADDRESSES:
            rping(*in_roles(cluster, "rxe"), family, 2)
        for transport in OPERATIONS:
            check(cluster, "ipv4",
                  f"--transport {transport} --rounds 2 --max-size 9000")

    assert not undecoded(capture)
    assert tshark(capture, "ipv6.src == fd11:1::1 && infiniband.cm.req")
    sent = tshark(capture, "ip.src == 10.11.1.1 && infiniband",
                  "infiniband.bth.opcode")
    # Each place in a send, a write and a response; atomics; UC; UD.
    assert {int(code) for code, in sent} >= {
        0, 1, 2, 4, 6, 7, 8, 10, 12, 13, 14, 15, 16, 17, 18, 19, 20, 36, 100}

    roce = scapy_module("contrib.roce")
    frames = [frame for frame in scapy_module("utils").rdpcap(str(capture))
              if roce.BTH in frame and "IP" in frame
              and frame["IP"].src == "10.11.1.1"]
    assert len(frames) == len(sent)
    for frame in frames:
        assert frame[roce.BTH].icrc == icrc_by_scapy(frame)
    frames[0][roce.BTH].psn ^= 1
    assert frames[0][roce.BTH].icrc != icrc_by_scapy(frames[0])


@pytest.mark.cluster(nodes=3, memory=384, link="infiniband,roce")
def test_capture_of_both_kinds_of_port(cluster, tmp_path):
    """On cables, where bursts must be cut into frames for the file."""
    capture = tmp_path / "mixed.pcap"
    nodes = cluster[0], cluster[1]
    with recording(nodes[0], capture):
        for address in ("10.11.1.1", "10.11.2.1"):
            nodes[1].run(f"ping -c 1 -w 120 {address}")
        jobs = []
        for node, role in zip(nodes, ("listen", "connect")):
            index = gid_index(node, f"10.11.2.{node.vm.number}", 1, port=2)
            jobs.append(node.start(
                f"hca-check --{role} node1 --port 2 --gid-index {index} "
                "--events --ops write --rounds 2 --max-size 12000"))
        for job in jobs:
            job.wait()
    assert not undecoded(capture)
    assert tshark(capture, "icmp && infiniband.lrh")
    assert tshark(capture, "icmp && eth")
    assert tshark(capture, "eth.type == 0x8915 && infiniband.bth.opcode == 7")
