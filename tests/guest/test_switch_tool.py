# SPDX-License-Identifier: GPL-2.0-or-later
"""hca-switch's command line, and the launcher's options for it. No guests."""

import signal
import subprocess
from xml.etree import ElementTree

import pytest
from fabrics import TWO_SWITCHES, hca_switch, ibsim_examples
from hcavm import host, switchbuild
from launcher import run_vm, wait_until


def test_ibsim_examples_load():
    examples = ibsim_examples()
    assert len(examples) >= 5
    for example in examples:
        written = [line for line in example.read_text().splitlines()
                   if line.startswith("[")]
        done = hca_switch("--topology", example, "--print")
        assert (done.returncode, done.stderr) == (0, "")
        assert done.stdout.count("\n[") == len(written)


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

    def start(*options):
        return subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", switchbuild.binary(), cable,
             *options], stdout=subprocess.PIPE)

    with start("--draw", picture) as first:
        try:
            assert first.stdout.readline() == b"ready\n"
            with start() as second:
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
    ("--ethernet --topology FILE a", "no other option but --capture"),
    ("--ethernet a --capture .", "cannot capture"),
])
def test_switch_refuses(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = hca_switch(*(TWO_SWITCHES if word == "FILE" else word
                        for word in arguments.split()))
    assert done.returncode == 1 and message in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arguments, message", [
    (["--topology", __file__], "test_switch_tool.py:2: cannot read"),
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
