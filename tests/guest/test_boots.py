# SPDX-License-Identifier: GPL-2.0-or-later
"""Many boots in which one CPU maps BARs while the others do MMIO.

They have no disks and no agent, which would take most of their time.
"""

import shutil

import pytest
from functions import PF
from harness import KERNEL_WARNING, TIMEOUT
from hcavm import host
from hcavm.build import guest_software, image, kernel, qemu
from hcavm.run import host_cpu

BOOTS = 200
VFS = 2
# What the kernel does here is slow, and has nothing to do with devices.
LEFT_OUT = ("jent_mod_init,crypto_kdf108_init,init_encrypted,dquot_init,"
            "load_system_certificate_list,bpf_tcp_ca_kfunc_init,"
            "slab_sysfs_init,tracer_init_tracefs,"
            "ftrace_check_for_weak_functions,crypto_algapi_init,pty_init,"
            "param_sysfs_builtin_init,fuse_init,cacheinfo_sysfs_init")
ARGUMENTS = (
    "console=ttyS0", "loglevel=5", "panic=-1", "mitigations=off", "rodata=off",
    "cryptomgr.notests", "no_timer_check", "tsc=reliable", "nowatchdog",
    "ipv6.disable=1", "lsm=", f"initcall_blacklist={LEFT_OUT}")
# With the HPET as its clock, each look at the time is an MMIO read.
INIT = f"""#!/busybox sh
/busybox mount -t proc proc /proc
/busybox mount -t sysfs sysfs /sys
/busybox mount -t devtmpfs devtmpfs /dev
for module in /modules/*; do /busybox insmod $module; done
echo hpet >/sys/devices/system/clocksource/clocksource0/current_clocksource
for cpu in 1 2 3; do
    /busybox taskset -c $cpu /busybox sh -c \\
        'while read now </proc/uptime; do :; done' &
    busy="$busy $!"
done
/busybox taskset -c 0 /busybox echo {VFS} >{PF}/sriov_numvfs
kill $busy
echo "<4>devices:" $(cd /sys/class/infiniband && echo *) $(/busybox nproc) \\
    $(/busybox cat /sys/devices/system/clocksource/*/current_clocksource) \\
    >/dev/kmsg
echo b >/proc/sysrq-trigger
"""


def make_initramfs(linux, root):
    """BusyBox, and the driver after the modules that it needs."""
    host.install(["binutils", "cpio"])
    ours = guest_software.driver(linux) / "usr/lib/modules" / linux.release
    driver, *needed = next(
        line for line in (ours / "modules.dep").read_text().splitlines()
        if line.startswith("hca/")).replace(":", "").split()
    for name in "modules", "proc", "sys", "dev":
        (root / name).mkdir()
    for order, path in enumerate([
            *(linux.modules / name for name in reversed(needed)),
            ours / driver]):
        # Checking their types would take a fifth of the boot.
        host.run("objcopy", "--remove-section=.BTF", path,
                 root / "modules" / f"{order}-{path.name}")
    shutil.copy(image.base() / "busybox", root)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    host.run("sh", "-c", "find . ! -name initramfs | "
             "cpio -o -H newc -R 0:0 >initramfs", cwd=root)
    return root / "initramfs"


def boot_command(directory):
    linux = kernel.stock()
    # On a busy host, Linux can measure it fifty times too low, and see stalls.
    clock_rate = f"tsc_early_khz={host_cpu.tsc_mhz()}000"
    return [
        qemu.binary(), "-nodefaults", "-display", "none", "-no-reboot",
        "-machine", "q35,sata=off,smbus=off,i8042=off,smm=off", "-m", "256M",
        "-accel", "tcg,thread=multi", "-smp", "4", "-serial", "stdio",
        "-d", "guest_errors", "-kernel", linux.image,
        "-initrd", make_initramfs(linux, directory),
        "-append", " ".join([*ARGUMENTS, clock_rate]),
        "-device", "pcie-root-port,id=slot0,chassis=1,pref64-reserve=64M",
        "-device", f"hca,bus=slot0,vfs={VFS}"]


@pytest.mark.full
def test_boots_with_vfs_on_four_cpus(no_cluster, scratch):
    command = boot_command(scratch)
    for boot in range(BOOTS):
        succeeded, output = host.attempt(*command, timeout=TIMEOUT)
        print(f"boot {boot + 1}", flush=True)
        assert succeeded, output
        assert "devices: hca_0 hca_1 hca_2 4 hpet" in output, output
        assert not KERNEL_WARNING.search(output), output
        assert "broken rule" not in output, output
