# SPDX-License-Identifier: GPL-2.0-or-later
"""hca-ctl on the host, with machines that run no guest."""

import json
import socket
import subprocess
from contextlib import ExitStack, suppress

import pytest
from hcavm.build import host_tools, qemu
from launcher import TIMEOUT, run_vm, wait_until

RULES = "# Café\ndrop rate=1% seed=7\n\nrnr count=3 node=2  # slow\n"
DEVICES = (["hca,id=hca0,ports=2,guid=0x100"], ["hca"], [],
           ["hca,id=a", "hca,id=b"], ["hca,id=hca1", "hca,id=hca0", "hca"])


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    """Three nodes, the last without an adapter; and two with several."""
    directory = tmp_path_factory.mktemp("run")
    names = [*(f"node{number}-qmp.sock" for number in (1, 2, 3)), "two.sock",
             "rails.sock"]
    with ExitStack() as stack:
        for name, devices in zip(names, DEVICES):
            machine = stack.enter_context(subprocess.Popen(
                [qemu.binary(), "-M", "q35", "-nodefaults", "-S",
                 "-display", "none",
                 "-qmp", f"unix:{name},server=on,wait=off",
                 *(word for device in devices
                   for word in ("-device", device))], cwd=directory))
            stack.callback(machine.kill)
            wait_until((directory / name).exists)
        yield directory


@pytest.fixture
def hca_ctl(machines):
    def run(words, status=0, given=None, **settings):
        done = subprocess.run(
            [host_tools.ctl(), *words.split()], input=given, cwd=machines,
            env={"HCA_RUN_DIR": ".", **settings}, capture_output=True,
            timeout=TIMEOUT)
        assert done.returncode == status, done.stderr
        return (done.stderr if status else done.stdout).decode()

    yield run
    run("clear --node all")


def rules_of_all(hca_ctl):
    return [(fault["node"], fault["rule"])
            for fault in json.loads(hca_ctl("faults --node all --json"))]


@pytest.mark.parametrize("saved", [
    RULES.encode(), RULES.encode("utf-8-sig"), RULES.encode("utf-16"),
    RULES.encode("cp1252"), RULES.replace("\n", "\r\n").encode(),
    RULES.replace("\n", "\r").encode(), RULES.strip().encode(),
    RULES.replace(" ", "\t").encode(), RULES.replace(" ", "\xa0").encode(),
    RULES.replace("=", " = ").encode(),
    RULES.replace("rate", "\033[01;31m\033[Krate\033[m\033[K").encode(),
    f"[me@head ~]$ cat bad.faults\n{RULES}[me@head ~]$ ".encode(),
    f"```\n{RULES}```\n".replace(" s", " \u200bs").encode(),
], ids=["plain", "bom", "utf-16", "cp1252", "crlf", "cr", "no-line-end",
        "tabs", "no-break-spaces", "spaced", "colours", "prompts",
        "web-page"])
def test_file_is_read_as_people_save_it(hca_ctl, saved):
    hca_ctl("load - --node all", given=saved)
    assert rules_of_all(hca_ctl) == [
        (1, "drop rate=1% seed=7"), (2, "drop rate=1% seed=7"),
        (2, "rnr count=3")]


@pytest.mark.parametrize("last, message", [
    ("drop port=2", "-: line 5: port=2: the adapter has only port 1"),
    ("drop node=4", "-: line 5: there is no node '4'"),
    ("drop node=1 node=2", "-: line 5: node= is given twice"),
    ("drop node=3", "-: node3: there is no hca device"),
    ("$ sudo hca-ctl drop type=rc", "-: line 5: there is no fault called '$'"),
    ("drop\0", "-: it holds NUL bytes"),
    ("#" * (1 << 20), "-: it is larger than 1 MiB"),
], ids=lambda value: value[:20].replace("\0", ""))
def test_wrong_file_changes_no_node(hca_ctl, last, message):
    status = 2 if "no node" in message else 1
    assert message in hca_ctl("load - --node all", status,
                              (RULES + last).encode())
    assert rules_of_all(hca_ctl) == []


def test_faults_are_listed_and_cleared(hca_ctl):
    hca_ctl("check -", given=RULES.encode())
    assert hca_ctl("faults") == ""
    hca_ctl("link down --port 2")
    hca_ctl("drop nth=3")
    first, second = hca_ctl("faults --column id").split()
    assert [line.split(maxsplit=4) for line
            in hca_ctl("faults").splitlines()] == [
        ["ID", "STATE", "MATCHES", "HITS", "RULE"],
        [first, "waiting", "0", "0", "link down port=2"],
        [second, "active", "0", "0", "drop nth=3"]]
    hca_ctl(f"clear {first}")
    assert rules_of_all(hca_ctl) == [(1, "drop nth=3")]


def test_rows_are_selected(hca_ctl):
    assert hca_ctl("show ports --port 2 --column guid") == "0x102\n"
    assert hca_ctl("show ports guid=257 state=down --column port") == "1\n"
    assert hca_ctl("show functions --node all --column node") == "1\n2\n"
    assert hca_ctl("show qps --json") == "[]\n"
    assert hca_ctl("--qmp two.sock --device b show ports --column port")


def test_rules_reach_their_rails(hca_ctl):
    for words in ("rnr", "--rail 2 drop nth=1", "--device mlx5_0 drop nth=2",
                  "--device hca_0 drop nth=3 rail=2"):
        hca_ctl(f"--qmp rails.sock {words}")
    assert [(fault["rail"], fault["rule"]) for fault in json.loads(
        hca_ctl("--qmp rails.sock faults --json"))] == [
            (1, "rnr"), (1, "drop nth=2"),
            (2, "rnr"), (2, "drop nth=1"), (2, "drop nth=3")]
    hca_ctl("--qmp rails.sock clear")
    assert hca_ctl("--qmp rails.sock faults") == ""


@pytest.mark.parametrize("words, status, message", [
    ("--rail 0 faults", 2, "rails count from 1"),
    ("--rail 2 link down", 1, "no hca device with the id hca1"),
    ("link down rail=2", 1, "node1 has no adapter on rail 2"),
    ("", 2, "name a command or a rule"),
    ("--colour show ports", 2, "Unknown option --colour"),
    ("--node 1 --node=2 show ports", 2, "--node is given twice"),
    ("show", 2, "show needs one of: ports"),
    ("show ports colour=red", 2, "no row has a 'colour': the columns are"),
    ("show ports 1", 2, "write COLUMN=VALUE"),
    ("--node 0 faults", 2, "use a number from 1 to 3, or all"),
    ("--node all --device typo link down", 1, "typo"),
    ("--node all --device typo show ports", 1, "typo"),
    ("--qmp two.sock faults", 2, "choose one with --device"),
    ("--qmp none.sock faults", 1, "cannot reach QEMU at none.sock"),
    ("--run-dir none faults", 1, "no run is going on in none"),
    ("load none", 1, "none: No such file"),
    ("load /dev/null", 1, "/dev/null: it is empty"),
    ("\a", 1, r"no fault called '\x07'"),
    ("load \033[2J", 1, r"\x1b[2J: No such file"),
    ("--node \b faults", 2, r"no node '\x08'"),
    ("link dwon", 1, "hca-ctl: 'link' must be followed by down, up"),
])
def test_mistake_is_named(hca_ctl, words, status, message):
    assert message in hca_ctl(words, status)


@pytest.mark.parametrize("name", ["-", "/dev/fd/0"])
def test_rules_come_from_a_pipe(hca_ctl, name):
    hca_ctl(f"load {name}", given=b"#" * 1000000 + b"\nrnr")
    assert rules_of_all(hca_ctl) == [(1, "rnr")]


def test_guest_names_nothing_on_the_host(hca_ctl, machines):
    (machines / "hosts.faults").write_text("drop")
    hca_ctl("load hosts.faults", given=b"rnr", HCA_CTL_GUEST="2")
    assert rules_of_all(hca_ctl) == [(2, "rnr")]
    for option in ("--qmp two.sock", "--run-dir=."):
        assert "for the host" in hca_ctl(f"faults {option}", 2,
                                         HCA_CTL_GUEST="2")


@pytest.mark.parametrize("rules", [
    b"clear;" * 2049, b"drop nth=" + b"0" * 70000 + b"1"],
    ids=["many", "long"])
def test_rules_of_a_guest_are_limited(hca_ctl, rules):
    assert "a guest may give" in hca_ctl("load -", 1, rules, HCA_CTL_GUEST="1")


def test_memory_for_a_guest_is_limited(tmp_path):
    """QEMU's place is taken by a view of more rows than the limit allows."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "node1-qmp.sock"))
        listener.listen()
        with subprocess.Popen(
                [host_tools.ctl(), "show", "qps"], stderr=subprocess.PIPE,
                env={"HCA_RUN_DIR": tmp_path, "HCA_CTL_GUEST": "1"}) as tool:
            with listener.accept()[0] as monitor, suppress(ConnectionError):
                monitor.sendall(b'{"return": [' + b"{}," * 4000000)
            assert b"may take 512 MiB" in tool.stderr.read()
    assert tool.returncode == 1


def test_launcher_refuses_a_wrong_file(no_cluster, scratch):
    (scratch / "bad.faults").write_text("link silent\ndelay time=5\n")
    done = run_vm("--faults", scratch / "bad.faults", "--", "echo", "ran")
    assert (done.returncode, done.stdout) == (125, "")
    assert "bad.faults: line 2: time=5: write a number and" in done.stderr
