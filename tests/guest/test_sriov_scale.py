# SPDX-License-Identifier: GPL-2.0-or-later
"""Many virtual functions, and many comings and goings."""

import re

import pytest
from functions import DRIVER, PF, Function, set_vfs, subnet_records
from launcher import run_vm

ROUND = f"""set -e
cd {PF}
echo 2 >sriov_numvfs
for vf in 0 1; do
    guid=02:00:00:00:00:$round:0$vf
    ip link set $(ls net) vf $vf node_guid $guid:01
    ip link set $(ls net) vf $vf port_guid $guid:02
    pci=$(basename $(readlink virtfn$vf))
    echo $pci >{DRIVER}/unbind
    echo $pci >{DRIVER}/bind
    ip link set $(ls virtfn$vf/net) up
    grep :00$round:0${{vf}}02 virtfn$vf/infiniband/*/ports/1/gids/0
done
for vf in 0 1; do
    until grep -q up virtfn$vf/net/*/operstate; do sleep 0.1; done
done
echo 0 >sriov_numvfs
"""
# Less than twenty rounds would lose if each probe kept 100 KiB.
MEMORY_NOISE_KIB = 8000


@pytest.mark.parametrize("arguments, message", [
    ("--vfs 128", "--vfs: '128' is not a number from 0 to 127"),
    ("--vfs -1", "--vfs: '-1' is not a number from 0 to 127"),
    ("--vfs 4 --hca vfs=3", "--hca vfs=3: give a number from 4"),
    ("--hca vfs=128", "--hca vfs=128: give a number"),
    ("--vfs 1 --model rxe", "--vfs has no effect on --model rxe"),
])
def test_bad_count_is_refused(arguments, message):
    result = run_vm(*arguments.split(), "--", "true")
    assert result.returncode == 125 and message in result.stderr


def each_vf_moves_data(node, count):
    """With the PF, so that no VF is judged by itself alone."""
    check = "hca-check --events --rounds 1 --max-size 20000"
    output = node.run(f"""set -e
        pf=$(ls {PF}/infiniband)
        for vf in {PF}/virtfn*/infiniband/*; do
            {check} --listen localhost --device $pf &
            {check} --connect localhost --device ${{vf##*/}}
            wait $!
        done""", timeout=1200)
    assert len(re.findall(r"ok: bytes=[1-9]", output)) == 2 * count
    gids = node.run(f"cat {PF}/virtfn*/infiniband/*/ports/1/gids/0").split()
    assert len(set(gids)) == count


@pytest.mark.cluster(nodes=1, vfs=32)
def test_32_vfs_move_data(cluster):
    each_vf_moves_data(cluster[0], 32)


@pytest.mark.full
@pytest.mark.cluster(nodes=1, vfs=127)
def test_127_vfs_move_data(cluster):
    each_vf_moves_data(cluster[0], 127)


def holdings(node):
    """What the device, the guest and the subnet manager hold."""
    pf = Function(node)
    # The device releases a VF's GUID last, and in its own time.
    node.wait_until(f"saquery -C {pf.device} GIR >/tmp/guids && "
                    "[ $(grep -cE 'GUID [0-7]\\.+0x0*[1-9a-f]' /tmp/guids) "
                    "= 2 ]")  # The port and its neighbour.
    return {
        "objects": node.device_property("objects"),
        "pages": node.device_property("firmware-pages"),
        # The PF's own groups come and go with IPv6's timers.
        "members": set(re.findall(r"PortGid\.+(\S+)",
                                  subnet_records(node, "MCMR"))),
        "guest": node.run("ls /sys/class/{infiniband*,net} /sys/kernel/irq "
                          "/dev/infiniband; cat /proc/iomem "
                          "/sys/module/hca/refcnt"),
    }


def free_kib(node):
    return int(node.run("sync; echo 3 >/proc/sys/vm/drop_caches; "
                        "echo 1 >/proc/sys/vm/stat_refresh; "
                        "grep MemFree /proc/meminfo").split()[1])


@pytest.mark.cluster(nodes=1, vfs=32)
def test_twenty_rounds_leak_nothing(cluster):
    node = cluster[0]
    set_vfs(node, 0)
    node.run(f"round=00; {ROUND}")  # Caches and pools grow in the first one.
    before, free = holdings(node), free_kib(node)
    # The debug kernel holds on to what is freed, and finds one leak by itself.
    debug = cluster.options.debug_kernel
    for number in range(1, 2 if debug else 21):
        node.run(f"round={number:02}; {ROUND}")
    assert holdings(node) == before
    assert debug or free - free_kib(node) < MEMORY_NOISE_KIB
    cluster.vms.set_up([node.vm], "vfs=32", "active")
