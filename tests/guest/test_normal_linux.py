# SPDX-License-Identifier: GPL-2.0-or-later
"""What one expects of a Linux server: packages, systemd, headers and gdb."""

import re
import subprocess

import pytest
from hcavm import host
from hcavm.build import debian, image
from launcher import TIMEOUT, run_vm
from protocols import PACKAGES, guests

MODULE = """
#include <linux/module.h>
static int __init hello(void) { pr_info("hello, kernel\\n"); return 0; }
module_init(hello);
MODULE_LICENSE("GPL");
"""
CRASH = "void culprit(int *p) { *p = 1; } int main(void) { culprit(0); }"
UNIT = """[Unit]
After=rdma-hw.target
[Service]
Type=oneshot
StandardOutput=file:/run/found
ExecStart=ibv_devices
"""


def test_layer_holds_only_what_packages_add(tmp_path):
    layer = image.root_disk(["dbus", "systemd-sysv"])
    assert layer.stat().st_size < image.root_disk().stat().st_blocks * 512 / 20
    host.run("qemu-img", "convert", layer, tmp_path / "disk")
    host.run("e2fsck", "-fn", tmp_path / "disk")
    (tmp_path / "disk").unlink()


@guests()
def test_layer_has_the_files_as_they_were_installed(cluster):
    changed = cluster[0].run(f"dpkg --verify {' '.join(PACKAGES)}")
    # The guest does without these.
    assert not re.sub(r"missing .*/usr/share/(doc|man|info|locale)/.*\n", "",
                      changed)
    assert cluster[0].run("stat -c '%a %U' /sbin/mount.nfs /var/lib/nfs/sm"
                          ).split() == ["4755", "root", "755", "statd"]


@pytest.mark.full
@pytest.mark.cluster(nodes=1, rails=2, init="systemd")
def test_systemd_runs_units_and_brings_a_rail_back(cluster):
    node, = cluster
    assert node.run("systemctl is-system-running") == "running\n"
    node.write("/etc/systemd/system/mine.service", UNIT)
    # rdma-core's rules have named the devices after their slots.
    assert node.run("systemctl start mine && grep -o 'ibp.s0' /run/found"
                    ).split() == ["ibp1s0", "ibp2s0"]
    managers = node.run("pgrep -x opensm").split()
    node.run("hca-ctl --device ibp2s0 fatal")
    node.wait_until("systemctl is-active hca-rail@2")
    node.wait_until("ip -br address show ibp2s0 | grep 'UP .*10.12.1.1/24'")
    first, second = node.run("pgrep -x opensm").split()
    assert first == managers[0] and second != managers[1]


@pytest.mark.full
def test_module_builds_and_gdb_reads_a_core_dump(no_cluster, scratch):
    (scratch / "hello.c").write_text(MODULE)
    (scratch / "crash.c").write_text(CRASH)
    result = run_vm(
        "--model", "rxe", "--share", scratch, "--core-dumps", scratch,
        "--package", f"linux-headers-{debian.versions().kernel}",
        "--package", "make", "--package", "libc6-dev", "--package", "gdb",
        "--", "sh", "-ec", """
        cp *.c /tmp; cd /tmp; echo obj-m := hello.o >Kbuild
        make -C /lib/modules/$(uname -r)/build M=/tmp
        insmod hello.ko; dmesg | grep 'hello, kernel'
        x86_64-linux-gnu-gcc-14 -g -o crash crash.c; ./crash ||
            gdb -batch -ex backtrace crash /run/hca/cores/core.*""")
    assert result.returncode == 0, result.stderr
    assert re.search(r"#0 .* in culprit \(p=0x0\) at crash.c:1", result.stdout)


@pytest.mark.full
@pytest.mark.cluster(nodes=1, append=("nokaslr",))
def test_gdb_stops_the_kernel(cluster, tmp_path):
    host.install(["gdb"])
    node, = cluster
    address = node.run("grep -w __x64_sys_sync /proc/kallsyms").split()[0]
    node.qmp("human-monitor-command", **{
        "command-line": f"gdbserver unix:{tmp_path}/gdb,server=on,wait=off"})
    node.start("while sync; do sleep 0.1; done")
    output = subprocess.check_output(
        ["gdb", "-batch", "-ex", f"target remote {tmp_path}/gdb", "-ex",
         f"hbreak *0x{address}", "-ex", "continue", "-ex", "detach"],
        text=True, timeout=TIMEOUT)
    assert f"Breakpoint 1, 0x{address}" in output
