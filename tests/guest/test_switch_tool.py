# SPDX-License-Identifier: GPL-2.0-or-later
"""hca-switch's command line, and the launcher's options for it. No guests."""

import re
import signal
import subprocess
from xml.etree import ElementTree

import pytest
from fabrics import TWO_SWITCHES, hca_switch, ibsim_examples
from hcavm import host
from hcavm.build import host_tools
from hcavm.run import node_placement
from hcavm.run.options import Options
from launcher import run_vm, wait_until

# Each of the first three shows one sign of an aggregation node.
WITH_AGGREGATION_NODES = """
vendid=0x2c9
devid=0xcf09
Ca 1 "by-id"
[1] "leaf"[3]
Ca 1 "by-name" # "Mellanox Technologies Aggregation Node"
[1] "leaf"[2]
sysimgguid=0x500
Ca 1 "by-place"
[1] "leaf"[41]
Ca 1 "host"
[1] "leaf"[1]
switchguid=0x500
Switch 41 "leaf"
"""


def start_switch(*arguments):
    return subprocess.Popen(
        ["setpriv", "--pdeathsig", "KILL", host_tools.switch(), *arguments],
        stdout=subprocess.PIPE)


def test_ibsim_examples_load():
    examples = ibsim_examples()
    assert len(examples) >= 5
    for example in examples:
        written = [line for line in example.read_text().splitlines()
                   if line.startswith("[")]
        done = hca_switch("--topology", example, "--print")
        assert (done.returncode, done.stderr) == (0, "")
        assert done.stdout.count("\n[") == len(written)


@pytest.mark.parametrize("source", [
    '--topology <(cat "$1")', '--topology - <"$1"',
    '--topology <(echo include /dev/fd/7) 7< <(cat "$1")',
    r"""--topology <({ echo 'me@head:~$ cat f'; cat "$1"; } | sed 's/$/\r/' |
        grep --color=always -E 'HDR|$' | iconv -f UTF-8 -t UTF-16)""",
], ids=["pipe", "input", "include", "pasted"])
def test_topology_from_a_pipe(source):
    done = subprocess.run(
        ["bash", "-c", f'"$0" --print {source}', host_tools.switch(),
         TWO_SWITCHES], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (
        hca_switch("--topology", TWO_SWITCHES, "--print").stdout, "")


@pytest.mark.parametrize("text, option", [
    ('Ca 1 "a"\n\a\x9b', "--check"),
    ('\a\x9b\nCa 1 "a"', "--check"),
    ('Ca 1 "a"\n[1] "\a\x9b"[1]', "--check"),
    ('Ca 1 "a"', "--adapter=\a\x9b"),
    ('Ca 1 "a"', "--\a\x9b"),
    ('Ca 2 "\a\x9b"\n[1] "\a\x9b"[2]', "--print"),
], ids=["line", "title", "name", "value", "option", "data"])
def test_control_codes_are_spelled_out(tmp_path, monkeypatch, text, option):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    (tmp_path / "f").write_bytes(text.encode())
    done = hca_switch("--topology", tmp_path / "f", "--list", option)
    assert r"\x07\xc2\x9b" in done.stdout + done.stderr
    assert not re.search("[\a\x9b]", done.stdout + done.stderr)


def test_second_topology_is_refused():
    done = hca_switch("--topology", "other", "--topology", TWO_SWITCHES,
                      "--check")
    assert done.returncode == 1 and "--topology is given twice" in done.stderr


def test_nodes_replace_no_aggregation_node(tmp_path):
    topology = tmp_path / "sharp.net"
    topology.write_text(WITH_AGGREGATION_NODES)
    seat, = node_placement.in_topology(Options(nodes=1, topology=topology))
    assert seat.description == b"host"
    done = hca_switch("--topology", topology, "--list", "--adapter=by-id")
    assert done.returncode == 1 and "aggregation node" in done.stderr
    assert '"by-id"' in hca_switch("--topology", topology, "--print").stdout


def test_descriptions_are_drawn_as_text(tmp_path):
    host.install(["graphviz"])
    words = ['"];x[image="f', "<b>a</b>", r"\N\G\l", "&#27;&lt;&x;", "a\\"]
    (tmp_path / "f").write_text("".join(
        f'Ca 1 "{number}" # "{word}\uffff"\n'
        for number, word in enumerate(words)), encoding="utf-8")
    picture = tmp_path / "f.svg"
    hca_switch("--topology", tmp_path / "f", "--check", "--draw", picture)
    texts = ElementTree.parse(picture).findall(".//{*}text")
    assert [text.text.strip() for text in texts[::2]] == words


@pytest.mark.parametrize("name", ["a.svg", "a.dot"])
def test_drawing_follows_no_link(tmp_path, name):
    host.install(["graphviz"])
    precious = tmp_path / "precious"
    precious.write_text("mine")
    for ending in ("", ".hca-source", ".hca-source.out"):
        (tmp_path / f"{name}{ending}").symlink_to(precious)
    before = sorted(tmp_path.iterdir())
    done = hca_switch("--topology", TWO_SWITCHES, "--check", "--draw",
                      tmp_path / name)
    assert precious.read_text() == "mine"
    assert done.returncode == 0 and "left" in (tmp_path / name).read_text()
    assert sorted(tmp_path.iterdir()) == before


def test_drawing_stays_in_its_directory(tmp_path):
    shared, moved, other = (tmp_path / name for name in ("a", "b", "c"))
    shared.mkdir()
    other.mkdir()
    cable = tmp_path / "cable"
    with start_switch(cable, "--draw", shared / "f.dot") as first:
        try:
            assert first.stdout.readline() == b"ready\n"
            shared.rename(moved)
            shared.symlink_to(other)
            with start_switch(cable) as second:
                try:
                    wait_until(lambda: any(other.iterdir()) or "Initialize"
                               in (moved / "f.dot").read_text())
                finally:
                    second.kill()
        finally:
            first.terminate()
    assert not any(other.iterdir())


def test_drawing(tmp_path):
    host.install(["graphviz"])
    picture = tmp_path / "fabric.svg"
    done = hca_switch("--topology", TWO_SWITCHES, "--check", "--draw", picture)
    assert (done.returncode, done.stderr) == (0, "")
    svg = ElementTree.parse(picture)
    assert 'node "3" #é' in [text.text for text in svg.iterfind(".//{*}text")]
    assert len(svg.findall(".//{*}g[@class='edge']")) == 7
    assert list(tmp_path.iterdir()) == [picture]


def test_drawing_follows_a_peer_that_comes_and_dies(tmp_path):
    picture, cable = tmp_path / "fabric.dot", tmp_path / "cable"

    with start_switch(cable, "--draw", picture) as first:
        try:
            assert first.stdout.readline() == b"ready\n"
            with start_switch(cable) as second:
                try:
                    wait_until(lambda: "Initialize" in picture.read_text())
                finally:
                    second.kill()
            wait_until(lambda: "Down" in picture.read_text())
        finally:
            first.send_signal(signal.SIGTERM)
    assert first.returncode == 0 and not cable.exists()


@pytest.mark.parametrize("arguments, message", [
    ("", "name some cables"),
    ("--ports 1 a b", "each cable needs one"),
    ("tcp:7", "write tcp:HOST:PORT"),
    ("--topology missing", "missing: No such file"),
    ("--topology FILE a", "use --cable"),
    ("--topology FILE --cable one", "write NODE:PORT=CABLE"),
    ("--topology FILE --cable nobody:1=a", "has no node 'nobody'"),
    ("--topology FILE --cable left:7=a", "it has a link"),
    ("--topology FILE --cable left:9=a", "no such port"),
    ("--topology FILE --cable idle:1=a", "it has no link"),
    ("--topology FILE --cable one:1=a --cable one:1=b", "a cable already"),
    ("--topology FILE --list --adapter left", "not an adapter"),
    ("--topology FILE --check --draw picture", "cannot tell the format"),
    ("a --capture .", "cannot capture"),
    ("--ethernet", "takes some cables"),
    ("--ethernet --topology FILE a", "no other option but --ecn"),
    ("--ethernet a --capture .", "cannot capture"),
])
def test_switch_refuses(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = hca_switch(*(TWO_SWITCHES if word == "FILE" else word
                        for word in arguments.split()))
    assert done.returncode == 1 and message in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arguments, message", [
    (["--topology", __file__], ": cannot read"),
    (["--topology", TWO_SWITCHES, "--nodes", 6], "only 5 linked adapters"),
    (["--topology", TWO_SWITCHES, "--adapter", "x"], "has no node 'x'"),
    (["--topology", TWO_SWITCHES, *["--adapter", "one"] * 2], "once"),
    (["--topology", TWO_SWITCHES, "--hca", "ports=2"], "set by --topology"),
    (["--adapter", "one"], "needs --topology"),
    (["--draw", "a.svg"], "needs a switch"),
    (["--switch", "--model", "rxe"], "has no effect on --model rxe"),
    (["--switch", "--draw", "a.svg", "--link", "roce"], "is for InfiniBand"),
    (["--capture", "/dev/null/a"], "a directory that exists"),
])
def test_launcher_refuses(arguments, message):
    done = run_vm(*arguments, "--", "true")
    assert done.returncode == 125 and message in done.stderr
