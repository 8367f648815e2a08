# SPDX-License-Identifier: GPL-2.0-or-later
"""The user's own files and settings: --mount, --root, --env, --core-dumps."""

import io
import os
import re
import tarfile
from pathlib import Path

import pytest
from hcavm import host
from hcavm.build import image, portable_verbs
from launcher import lines_of, run_vm
from test_share import REFUSED

pytestmark = pytest.mark.usefixtures("no_cluster")

RXE = ("--model", "rxe")
# The guest's own mount options must not be what protects the host.
MOUNT_ANEW = "mount -t 9p -o trans=virtio,version=9p2000.L,rw"


def archive(path, *members, mode="w"):
    """Each member is a name, and the bytes of a file or a link's target."""
    with tarfile.open(path, mode) as tar:
        for name, content in members:
            member = tarfile.TarInfo(name)
            member.mode = 0o755
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                tar.addfile(member)
            else:
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    return path


def test_mounts_variables_and_core_dumps(scratch, monkeypatch):
    work, kept, out, cores = (
        scratch / name for name in ("work", "work/kept", "a:b, c", "cores"))
    for directory in (work, kept, out, cores):
        directory.mkdir()
    (kept / "file").write_text("precious")
    monkeypatch.setenv("LD_LIBRARY_PATH", "/mine")
    result = run_vm(
        *RXE, "--share", work, "--mount", f"{kept}:/opt/kept:ro",
        "--mount", f"{out}:/share/my out", "--core-dumps", cores,
        "--env", "LD_LIBRARY_PATH", "--env", "TEXT=a=$b 'ü'\n%s\\0",
        "--", "sh", "-c", f"""{REFUSED}
        hca-on node1 printenv LD_LIBRARY_PATH TEXT </dev/null
        cat /opt/kept/file; stat -fc %T /sys/fs/cgroup
        cp /bin/true 'my out/setuid'; chmod 4755 'my out/setuid'
        python3 -c 'import mmap
with open("my out/setuid", "r+b") as file, mmap.mmap(file.fileno(), 0) as m:
    m[:3] = b"new"'
        umount /opt/kept; {MOUNT_ANEW} mount0 /mnt; cat /mnt/file
        refused 'echo >/mnt/file' 'rm /mnt/file' 'touch /mnt/new' \\
            'echo >kept/file' 'mv kept old' 'mknod my\\ out/disk b 8 0'
        TEXT=in-the-core sh -c 'kill -SEGV $$'""")
    assert (result.returncode, result.stdout) == (
        139, "/mine\na=$b 'ü'\n%s\\0\npreciouscgroup2fs\nprecious"
    ), result.stderr
    assert [path.read_text() for path in kept.iterdir()] == ["precious"]
    assert (out / "setuid").read_bytes().startswith(b"new")
    assert not (out / "setuid").stat().st_mode & 0o7000
    core, = cores.glob("core.node1.sh.*")
    assert core.stat().st_mode & 0o777 == 0o600
    assert re.match(b"\x7fELF.*TEXT=in-the-core", core.read_bytes(), re.DOTALL)


@pytest.mark.parametrize("option, value", [
    ("--mount", "{}:/data"), ("--mount", "{}:/data:ro"), ("--root", "{}"),
    ("--core-dumps", "{}"), ("--share", "{}")])
def test_link_planted_in_a_mount_is_not_followed(scratch, tmp_path, option,
                                                 value):
    (scratch / "link").symlink_to(tmp_path)
    result = run_vm("--mount", f"{scratch}:/out", option,
                    value.format(scratch / "link"), "--", "true")
    assert result.returncode == 125
    assert "where a guest may have put it" in result.stderr


def test_root_of_the_host_stays_as_it_is(scratch):
    (scratch / "file").write_text("old\n")
    result = run_vm(*RXE, "--root", "/", "--", "sh", "-c", f"""{REFUSED}
        cat /etc/os-release; cd {scratch}
        echo new >file; hca-on node1 cat $PWD/file </dev/null
        given=/proc/1/root/var/lib/hca/root/given
        chroot /proc/1/root mount -o remount,rw /var/lib/hca/root/given
        cat $given$PWD/file; refused "echo >$given$PWD/file"
        ls $given/proc/{os.getpid()} | grep -x cmdline
        refused "cat $given/proc/{os.getpid()}/cmdline"
        getent hosts node1""")
    assert result.stdout == (
        Path("/etc/os-release").read_text()
        + "new\nold\ncmdline\n10.11.1.1       node1\n"), result.stderr
    assert (scratch / "file").read_text() == "old\n"


def test_archive_needs_no_library_of_the_guest(scratch):
    root = archive(
        scratch / "root.tgz",
        ("usr/bin/busybox", (image.base() / "busybox").read_bytes()),
        ("usr/bin/sh", "busybox"), ("bin", "/usr/bin"),
        ("etc/hosts", "/gone"), ("data", "/usr"), mode="w:gz")
    result = run_vm("--model", "cx4", "--root", root, "--mount",
                    f"{scratch}:/data/mine:ro", "--", "sh", "-ec", """
        ls /usr/mine/*.tgz /dev/infiniband/uverbs0; echo >/new
        hca-ctl show ports --column state; hca-barrier""")
    assert result.stdout.split() == [
        "/dev/infiniband/uverbs0", "/usr/mine/root.tgz", "ACTIVE"
    ], result.stderr


@pytest.mark.parametrize("members, message", [
    ([], "holds no files"),
    ([("manifest.json", b"[]"), ("blobs/1", b"")], "not 'docker save'"),
    ([("../victim", b"")], "nor a sound tar archive"),
    ([("link", "{}"), ("link/victim", b"")], "nor a sound tar archive"),
    ([("cut", bytes(20000))], "nor a sound tar archive")],
    ids=["empty", "saved", "above", "through-a-link", "cut"])
def test_bad_archive_is_refused(scratch, members, message):
    root = archive(scratch / "root.tar", *(
        (name, str(scratch) if content == "{}" else content)
        for name, content in members))
    os.truncate(root, 10240)
    result = run_vm("--root", root, "--", "true")
    assert result.returncode == 125
    assert message in result.stderr
    assert list(scratch.iterdir()) == [root]


@pytest.mark.full
def test_libraries_for_a_root_need_no_glibc_after_2_34():
    home = portable_verbs.libraries() / portable_verbs.HOME
    symbols = host.run("objdump", "-T", *portable_verbs.LIBRARIES, cwd=home)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", symbols))) <= 34


@pytest.mark.full
def test_programs_of_a_root_reach_the_native_adapter():
    """The guest's tree has no provider for it, and perftest links libmlx5."""
    result = run_vm("--nodes", 2, "--root", image.base() / "tree.tar", "--",
                    "sh", "-ec", """
        if [ $HCA_NODE = 1 ]; then
            ibv_rc_pingpong --chk && ib_write_bw -n 10 &
            exec hca-barrier
        fi
        for client in "ibv_rc_pingpong --chk" "ib_write_bw -n 10"; do
            until hca-on node1 ss -ltn </dev/null | grep -q :18515; do
                sleep 0.1
            done
            $client node1
        done
        hca-ctl --node 1 show counters function=pf counter=received_bytes \\
            --column value
        hca-barrier""")
    assert result.returncode == 0, result.stderr
    assert "invalid data" not in result.stdout
    assert int(lines_of(2, result.stdout)[-1]) >= 1000 * 4096 + 10 * 65536
