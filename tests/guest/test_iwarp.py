# SPDX-License-Identifier: GPL-2.0-or-later
"""The adapter as an RNIC: with its own kind, the kernel's siw and tshark."""

import re

import pytest
from captures import run_tshark, tshark
from checker import start_checkers
from disks import NVME_DISK, check_disk, nvme_host, nvme_target
from harness import cm_listening, eventually, tcp_listening
from hcavm.errors import SetupError
from hcavm.run.migration import migrate
from interfaces import on_vlan
from peers import address_of, in_roles, link, perftest, rping
from protocols import PACKAGES, arranged, guests
from test_traffic import operations_seen

pytestmark = guests(link="iwarp")
SIW = pytest.mark.cluster(packages=PACKAGES, models=("native", "siw"))

OPERATIONS = {"send", "write", "read"}
WINDOWS = {"mw1-write", "mw2-write", "mw1-read", "mw2-read", "send-inv"}
PERFTESTS = ("ib_send_bw", "ib_write_bw", "ib_read_bw")

every_pairing = pytest.mark.parametrize("server", [
    pytest.param("native", id="ours"),
    pytest.param("native", id="siw-connects", marks=SIW),
    pytest.param("siw", id="siw-listens", marks=SIW)])
whole_or_lossy = pytest.mark.parametrize("lossy", [False, True],
                                         ids=["whole", "lossy"])


def check(server, client, operations, options=""):
    options = (f"--events --rounds 3 --max-size 200000 {options} "
               f"--ops {','.join(operations)}")
    for job in start_checkers(server, client, options):
        assert operations_seen(job.wait()) == operations


def connect_and_end(server, client, scenario, count):
    """Returns what the client printed."""
    command = f"{address_of(server, 'ipv4')} {scenario} {count}"
    listener = server.start(f"hca-cm listen {command}")
    listener.wait_until(cm_listening())
    output = client.run(f"hca-cm connect {command}", 900)
    assert listener.wait() == "ok\n"
    return output


def test_guest_sees_an_rnic(cluster):
    assert re.search(r"transport:\s+iWARP", cluster[0].run("ibv_devinfo"))


@every_pairing
@whole_or_lossy
def test_checked_traffic(cluster, server, lossy):
    options = "--spare-siw" if "siw" in cluster.options.models else ""
    with link(cluster, lossy):
        check(*in_roles(cluster, server), OPERATIONS, options)


def test_windows_and_a_shared_queue(cluster):
    check(*cluster, OPERATIONS | WINDOWS, "--srq --qps 3")


@every_pairing
@pytest.mark.parametrize("family, lossy", [("ipv6", False), ("ipv4", True)])
def test_rping(cluster, server, family, lossy):
    with link(cluster, lossy):
        rping(*in_roles(cluster, server), family, 60 if lossy else 10)


def test_on_a_vlan(cluster):
    with on_vlan(cluster, 7) as address:
        command = f"hca-rping -C 3 -a {address}"
        cluster.pair(f"{command} -s", f"{command} -c", cm_listening())


def test_loopback(cluster):
    rping(cluster[0], cluster[0], "ipv4", 3)


@every_pairing
@whole_or_lossy
def test_ucmatose(cluster, server, lossy):
    server, client = in_roles(cluster, server)
    command = "ucmatose -c 4 -C 100 -S 5000"
    with link(cluster, lossy):
        listener = server.start(command)
        listener.wait_until(cm_listening())
        outputs = client.run(f"{command} -s {server.name}"), listener.wait()
    assert all("return status 0" in output for output in outputs)


@every_pairing
@pytest.mark.parametrize("lossy", [
    False, pytest.param(True, marks=pytest.mark.full)], ids=["whole", "lossy"])
def test_perftest(cluster, server, lossy):
    """The server listens a second time only after telling the client to ask.

    A SYN that comes too early is refused, and perftest's client then crashes.
    So the refusal is lost, and TCP repeats the SYN until the server listens.
    """
    server, client = in_roles(cluster, server)
    with link(cluster, lossy), arranged(server, """
            tc qdisc add dev eth0 clsact
            tc filter add dev eth0 egress protocol ip flower ip_proto tcp \
                src_port 18515 tcp_flags 0x4/0x4 action drop
            """, "tc qdisc delete dev eth0 clsact"):
        for program in PERFTESTS:
            perftest(server, client, f"{program} -R -s 10001", cm_listening(),
                     "", server.name)


@pytest.mark.parametrize("server", [
    pytest.param("native", id="ours"),
    pytest.param("siw", id="siw-serves", marks=SIW),
    pytest.param("native", id="siw-connects", marks=[SIW, pytest.mark.full])])
def test_nvme_over_fabrics(cluster, server):
    server, client = in_roles(cluster, server)
    with nvme_target(server), nvme_host(client, server):
        check_disk(server, client, NVME_DISK)


@every_pairing
@pytest.mark.parametrize("scenario", ["close", "reject", "abort"])
def test_private_data_and_endings(cluster, server, scenario):
    assert connect_and_end(*in_roles(cluster, server), scenario, 3) == "ok\n"


def test_only_its_user_can_connect_a_qp(cluster):
    assert cluster[0].run("hca-cm lend 10.11.1.2") == (
        "stranger: Operation not permitted\nowner: Success\n")


def test_bad_key_is_explained(cluster):
    assert "success" not in connect_and_end(*cluster, "bad-key", 1)
    assert "0xabcd00" in cluster[0].run("hca-ctl why")


@pytest.mark.parametrize("count", [
    50, pytest.param(1000, marks=pytest.mark.full)])
def test_connections_leak_nothing(cluster, count):
    def leftovers(node):
        return (node.device_property("objects"), node.show("connections"),
                node.run("rdma resource; ss -Htn state bound-inactive"))

    for node in cluster:
        eventually(lambda: node.show("connections"), [])
    before = [leftovers(node) for node in cluster]
    connect_and_end(*cluster, "close", 10)
    pages = [node.device_property("firmware-pages") for node in cluster]
    connect_and_end(*cluster, "close", count)
    eventually(lambda: [leftovers(node) for node in cluster], before)
    assert all(node.device_property("firmware-pages") <= earlier
               for node, earlier in zip(cluster, pages))


def test_ports_are_shared_with_the_guests_tcp(cluster):
    server, client = cluster
    server.start("rping -s -a 10.11.1.1 -p 7200").wait_until(cm_listening())
    assert "in use" in server.attempt("socat -u TCP4-LISTEN:7200 -").output
    plain = server.start("socat -u TCP4-LISTEN:7201 -")
    plain.wait_until(tcp_listening(7201))
    assert "in use" in server.attempt("rping -s -a 10.11.1.1 -p 7201").output
    client.run("echo plain >/dev/tcp/node1/7201")
    assert plain.wait() == "plain\n"


def test_migration_is_refused_while_connected(cluster):
    server, client = cluster
    jobs = start_checkers(
        server, client, "--events --ops send --max-size 9000 --until /tmp/end")
    jobs[0].wait_for_output("round 1")
    with pytest.raises(SetupError, match="iWARP"):
        migrate(server.vm)
    server.run("touch /tmp/end")
    for job in jobs:
        assert "ok: bytes=" in job.wait()
    server.run("rm /tmp/end")


@SIW
def test_capture(cluster, tmp_path):
    capture = tmp_path / "iwarp.pcap"
    with cluster[0].recording(capture):
        for server in ("native", "siw"):
            rping(*in_roles(cluster, server), "ipv4", 2)

    ours = "ip.src == 10.11.1.1"
    assert not tshark(capture, f"_ws.malformed && {ours}")
    assert tshark(capture, f"iwarp_mpa.req && {ours}", "iwarp_mpa.rev") == [
        ["2"]]
    assert tshark(capture, f"iwarp_mpa.rep && {ours}")
    # Write, read request, read response and send.
    assert {int(code, 0) for codes, in tshark(
        capture, f"iwarp_ddp && {ours}", "iwarp_rdma.opcode")
        for code in codes.split(",")} == {0, 1, 2, 3}
    details = run_tshark(capture, "-Y", ours, "-O", "iwarp_mpa")
    assert re.findall(r"\((\w+) CRC32", details) == ["Good"] * details.count(
        "ULPDU length")
