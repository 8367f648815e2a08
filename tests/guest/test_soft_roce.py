# SPDX-License-Identifier: GPL-2.0-or-later
"""Our RoCE, as the kernel's Soft-RoCE, scapy and tshark judge it."""

import importlib

import pytest
from captures import tshark
from harness import tcp_listening
from hcavm import host
from interfaces import gid_index
from launcher import run_vm
from peers import (ADDRESSES, address_of, either_family, in_roles, link,
                   perftest, rping)
from protocols import PACKAGES
from test_traffic import BASIC, SENDS, WRITES, operations_seen

pytestmark = pytest.mark.cluster(packages=PACKAGES, models=("native", "rxe"))

OPERATIONS = {"rc": BASIC, "uc": WRITES, "ud": SENDS}
PERFTESTS = ("ib_send_bw -s 10001", "ib_write_bw -s 10001",
             "ib_read_bw -s 10001 -o 16",
             "ib_atomic_bw -A FETCH_AND_ADD -o 16",
             "ib_atomic_bw -A CMP_AND_SWAP -o 16")
# tshark would take random payloads for these protocols, and find fault.
PAYLOAD_GUESSES = ("rpcrdma_infiniband", "mellanox_eoib", "eth_over_ib")

either_server = pytest.mark.parametrize("server", ["native", "rxe"])


def index_of(node, family):
    return gid_index(node, address_of(node, family))


def check(cluster, family, options):
    """Both ends send. Returns the operations that both found right."""
    jobs = [node.start(f"hca-check --{role} node1 --events --max-size 100000 "
                       f"--gid-index {index_of(node, family)} {options}")
            for node, role in zip(cluster, ("listen", "connect"))]
    return set.intersection(*(operations_seen(job.wait()) for job in jobs))


def perftest_on(server, client, family, command):
    # On a busy host, ACKs are late (-u).
    perftest(server, client, f"{command} -u 17", tcp_listening(18515),
             f"-x {index_of(server, family)}",
             f"-x {index_of(client, family)} {server.name}")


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
            perftest_on(*in_roles(cluster, server), family, command)


def test_first_command_finds_its_ipv6_peer(no_cluster):
    done = run_vm("--nodes", 2, "--model", "native,rxe", "--", "sh", "-c", """
        gid=$(grep -l ^fd11: /sys/class/infiniband/*/ports/1/gids/* | tail -1)
        [ $HCA_NODE = 1 ] && role=listen || role=connect
        hca-check --$role node1 --gid-index ${gid##*/} --rounds 1 \\
            --max-size 1000""")
    assert done.returncode == 0, done.stdout + done.stderr


def scapy_module(name):
    host.install(["python3-scapy"])
    return importlib.import_module(f"scapy.{name}")


def icrc_by_scapy(frame):
    roce = scapy_module("contrib.roce")
    again = frame.copy()
    del again[roce.BTH].icrc
    return type(frame)(bytes(again))[roce.BTH].icrc


def undecoded(capture):
    return tshark(
        capture, "_ws.malformed || (udp || eth.type == 0x8915) && !infiniband",
        options=[f"--disable-heuristic={name}" for name in PAYLOAD_GUESSES])


def test_capture(cluster, tmp_path):
    capture = tmp_path / "roce.pcap"
    with cluster[0].recording(capture):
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
    with nodes[0].recording(capture):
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
