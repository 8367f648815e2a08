# SPDX-License-Identifier: GPL-2.0-or-later
"""Four nodes on two switches, judged by opensm and the diagnostic tools."""

import itertools
import re

import pytest
from captures import tshark
from checker import CHECKER_PORT, check_traffic
from fabrics import (FOUR_NODES, IDLE, LEFT, RIGHT, TWO_SWITCHES, counters,
                     fields, hca_switch, lid_of)
from harness import PORT, cm_listening, tcp_listening

pytestmark = pytest.mark.cluster(**FOUR_NODES)

BRIEF = "--events --rounds 3 --max-size 300000"
PARTITIONS = "/etc/opensm/partitions.conf"


def test_all_to_all(cluster):
    for server, client in itertools.combinations(cluster, 2):
        check_traffic(server, client, BRIEF)


def test_multicast(cluster):
    """The groups borrow the LID of IPoIB's broadcast, which all four get."""
    lid = int(re.search(r"MGID\.+ff12:401b:ffff::ffff:ffff\s+Mlid\.+(\w+)",
                        cluster[0].run("saquery -g"))[1], 16)
    options = f"{BRIEF} --transport ud --multicast --group-lid {lid}"
    check_traffic(cluster[0], cluster[2], f"{options} --mtu 2048")
    check_traffic(cluster[3], cluster[1], f"{options} --mtu 2048")

    for node in cluster:
        node.run("sysctl net.ipv4.icmp_echo_ignore_broadcasts=0")
    answers = cluster[3].start("ping -b -i 0.2 10.11.1.255")
    for number in 1, 2, 3:
        answers.wait_for_output(rf"from 10\.11\.1\.{number}:")


def test_ibstat(cluster):
    output = cluster[3].run("ibstat")
    for line in ("State: Active", "Rate: 40", "Node GUID: 0x0000000000004000",
                 f"SM lid: {lid_of(cluster[0])}\n"):
        assert line in output
    assert "Port GUID: 0x0000000000001001" in cluster[1].run("ibstat")


def links_in(path):
    """Each port's GUID, peer, width and speed, and each description."""
    printed = hca_switch("--topology", path, "--print").stdout
    guids = dict((name, guid) for guid, name in re.findall(
        r'guid=(\w+).*\n\w+\t\d+ ("[^"]+")', printed))
    nodes = re.sub(r'(\t|\t\d+ )("[^"]+")', lambda m: m[1] + guids[m[2]],
                   re.sub(r"lid \d+|(vendid|devid)=.*", "", printed))
    return sorted(node.strip() for node in nodes.split("\n\n\n\n"))


def test_discovery_loads_as_the_same_fabric(cluster, tmp_path):
    found = tmp_path / "found.net"
    found.write_text(cluster[2].run("ibnetdiscover"))
    # The tool shows bytes beyond ASCII as spaces.
    planned = [node.replace("é", "  ") for node in links_in(TWO_SWITCHES)]
    assert len(planned) == 7 and links_in(found) == planned
    assert "vendid=0x2c9\ndevid=0x101b\n" in found.read_text()


def test_iblinkinfo(cluster):
    output = cluster[1].run("iblinkinfo --switches-only -l")
    assert output.count("Active/  LinkUp") == 9
    assert output.count("Down/ Polling") == 8 + 18 - 9
    assert re.search(r'"\s*left".* 7\[.*12X +25\.78125 Gbps.*"right"', output)
    assert re.search(r' 2X +53\.125 Gbps.*"idle"', output)


def route(node, switch, lid):
    return int(re.search(rf"^0x{lid:04x} (\d+)", node.run(f"ibroute {switch}"),
                         re.MULTILINE)[1])


def test_ibroute_and_ibtracert(cluster):
    node = cluster[1]
    assert route(node, LEFT, LEFT) == 0
    assert route(node, LEFT, lid_of(node)) == 2
    assert route(node, RIGHT, IDLE) == 3
    assert re.search(r"0xc000 +x +x +x *$", node.run(f"ibroute -M {LEFT}"),
                     re.MULTILINE)
    trace = node.run(f"ibtracert {lid_of(node)} {IDLE}")
    assert re.findall(r'^\[(\d+)\] -> .*"(\w+)"', trace, re.MULTILINE) == [
        ("1", "left"), (str(route(node, LEFT, IDLE)), "right"), ("3", "idle")]


def test_ibping(cluster):
    cluster[3].start("ibping -S")
    ping = f"ibping -c 1 {lid_of(cluster[3])}"
    cluster[1].wait_until(f"{ping} | grep 'Pong from node4'")


def test_smpquery(cluster):
    def query(arguments):
        return cluster[1].run(f"smpquery {arguments}")

    info = fields(query(f"nodeinfo {RIGHT}"))
    assert (info["NodeType"], info["NumPorts"]) == ("Switch", "18")
    assert fields(query("-D nodeinfo 0,1,8"))["LocalPort"] == "8"
    assert query(f"-c nodedesc {RIGHT} 0,3").endswith(".idle\n")
    assert fields(query(f"switchinfo {LEFT}"))["EnhancedPort0"] == "1"
    port = fields(query(f"portinfo {LEFT} 2"))
    assert (port["HoqLife"], port["PartEnforceInb"]) == ("16", "1")
    assert "0: 0xffff 0x0000" in query(f"pkeys {LEFT} 2")
    assert query(f"sl2vl {LEFT} 2").count("ports: in") == 9
    assert "LowCap 8 HighCap 8" in query(f"vlarb {LEFT} 2")


def test_saquery(cluster):
    node = cluster[2]
    assert node.run("saquery -N").count("NodeRecord dump") == 7
    assert node.run("saquery LR").count("LinkRecord dump") == 14
    source, target = lid_of(node), lid_of(cluster[3])
    path = fields(node.run(f"saquery --src-to-dst {source}:{target}"))
    assert (path["dgid"], path["rate"]) == ("fe80::4001", "0x87")


def test_osmtest(cluster):
    for flow in "cv":
        output = cluster[1].run(f"cd /tmp && osmtest -f {flow} -i inventory")
        assert re.search(r'TEST ".*" PASS', output), output


def test_perfquery_counts_traffic(cluster):
    node = cluster[0]
    ports = (f"{RIGHT} 2", f"{lid_of(node)} 1")
    for port in ports:
        node.run(f"perfquery -x -R {port}")
    cluster.pair("ib_write_bw -s 1048576 -n 8", "ib_write_bw -s 1048576 -n 8 "
                 "node1")
    words = 8 * 1048576 // 4
    for port in ports:
        counted = counters(cluster[1], f"-x {port}")
        assert words < counted["PortRcvData"] < words * 1.1
        assert counted["PortUnicastRcvPkts"] >= 8 * 256


def test_ibqueryerrors(cluster):
    node = cluster[1]
    query = "ibqueryerrors --switch -s PortXmitWait"
    node.attempt(f"{query} -k")
    assert "0 ports have errors" in node.run(query)
    assert node.attempt("smpquery -t 50 nodeinfo 40000").status
    report = node.attempt(query).output
    assert re.search(r"port 2: \[PortRcvSwitchRelayErrors == \d", report)
    assert "1 ports have errors" in report


def test_rerouting_under_traffic(cluster):
    server, client, operator = cluster[1], cluster[2], cluster[0]
    target = lid_of(client)
    used = route(operator, LEFT, target)
    spare = 7 + 8 - used
    options = "--events --rounds 40 --max-size 300000"

    def await_traffic(port):
        operator.run(f"perfquery -x -R {LEFT} {port}")
        operator.wait_until(f"perfquery -x {LEFT} {port} "
                            r"| grep -E 'PortXmitData:\.*[0-9]{6}'")

    client.run("touch /tmp/go")
    serving = server.start(
        f"while hca-check --listen {server.name} {options}; do :; done")
    serving.wait_until(tcp_listening(CHECKER_PORT))
    checking = client.start(
        f"while [ -e /tmp/go ]; do hca-on {server.name} bash -c \"until "
        f"{tcp_listening(CHECKER_PORT)}; do sleep 0.1; done\" </dev/null; "
        f"hca-check --connect {server.name} {options} || exit; done")
    await_traffic(used)
    operator.run(f"ibportstate {LEFT} {used} disable")
    try:
        await_traffic(spare)
        assert route(operator, LEFT, target) == spare
        state = fields(operator.run(f"ibportstate {RIGHT} {used} query"))
        assert state["LinkState"] == "Down"
        client.run("rm /tmp/go")
        assert "ok: bytes" in checking.wait() and serving.status is None
    finally:
        operator.run(f"ibportstate {LEFT} {used} enable")
    operator.wait_until(
        f"smpquery portinfo {LEFT} {used} | grep LinkState.*Active")


def test_partitions(cluster):
    full, limited, also_limited, outsider = cluster
    full.run("mkdir -p /etc/opensm")
    full.write(PARTITIONS, "Default=0x7fff, ipoib: ALL=full;\n"
               "Five=5, ipoib: 0x1000=full, 0x1001=limited, 0x3001=limited;\n")
    full.run("pkill -HUP opensm")
    try:
        for number, node in enumerate(cluster, 1):
            if node is not outsider:
                key = "0x8005" if node is full else "0x0005"
                node.wait_until(f"grep -x {key} {PORT}/pkeys/[0-3]")
            node.run("ip link add link ib0 name five type ipoib pkey 0x8005 &&"
                     f" ip address add 10.5.0.{number}/24 dev five &&"
                     " ip link set five up")
        for node in limited, also_limited:
            node.wait_until("ping -c 1 -W 1 10.5.0.1")
        refused = counters(full, f"{RIGHT} 1")["PortXmitConstraintErrors"]
        assert limited.attempt("ping -c 1 -W 1 10.5.0.3").status
        full.wait_until(f"! perfquery {RIGHT} 1 | "
                        rf"grep -x 'PortXmitConstraintErrors:\.*{refused}'")
        assert outsider.attempt("ping -c 1 -W 1 10.5.0.1").status
        assert "0x8005" not in outsider.run(f"cat {PORT}/pkeys/[0-3]")
    finally:
        for node in cluster:
            node.attempt("ip link delete five")
        full.run(f"rm {PARTITIONS}; pkill -HUP opensm")
    limited.wait_until(f"! grep -x 0x0005 {PORT}/pkeys/[0-3]")


def test_capture(cluster, tmp_path):
    capture, node = tmp_path / "node4.pcap", cluster[3]
    with node.recording(capture):
        rping = "hca-rping -C 3 -S 20000"
        cluster.pair(f"{rping} -s", f"{rping} -c -a node1", cm_listening())
        cluster.pair("ib_atomic_lat -n 5", "ib_atomic_lat -n 5 node1")
        node.run(f"ping -c 1 node2 && ibnetdiscover && perfquery {LEFT} 1 && "
                 "saquery -N")
    size = capture.stat().st_size
    node.run("ping -c 1 node2")
    assert capture.stat().st_size == size

    assert not tshark(capture, "_ws.malformed || !infiniband")
    opcodes = {int(code) for code, in tshark(capture, "infiniband",
                                             "infiniband.bth.opcode")}
    assert opcodes >= {4, 6, 7, 8, 12, 13, 14, 15, 17, 18, 20, 100}
    classes = {int(code, 0) for code, in tshark(capture, "infiniband.mad",
                                                "infiniband.mad.mgmtclass")}
    assert classes >= {0x03, 0x04, 0x07, 0x81}
    assert tshark(capture, "icmp")
