# SPDX-License-Identifier: GPL-2.0-or-later
"""What run-vm.sh refuses, and what it tells QEMU. No guest boots here."""

import shlex

import pytest
from launcher import run_vm


@pytest.mark.parametrize("arguments, message", [
    ("--colour", "unknown option --colour"),
    ("--node 2", "unknown option --node"),
    ("true", "put -- before the command"),
    ("--nodes", "--nodes: expected one argument"),
    ("--nodes 0", "--nodes: '0' is not a number"),
    ("--cpus many", "--cpus: 'many' is not a number"),
    ("--memory 8", "--memory: '8' is not a size"),
    ("--memory 1X", "--memory: '1X' is not a size"),
    ("--timeout 0", "--timeout: '0' is not a positive"),
    ("--timeout nan", "--timeout: 'nan' is not a positive"),
    ("--share /dev/null", "--share: '/dev/null' is not a directory"),
    ("--package 'a b'", "--package: 'a b' is not the name"),
    ("--hca ports", "--hca: 'ports' is not of the form PROP=VALUE"),
    ("--hca guid=pretty", "--hca guid=pretty: give a number"),
    ("--hca colour=red", "colour"),
    ("--hca ports=3", "ports"),
    ("--nodes 2 --hca cable1=x", "--hca cable1 needs --nodes 1"),
    ("--model rxe --hca ports=2", "--hca has no effect on --model rxe"),
    ("--model best", "--model: 'best' is not a model"),
    ("--model rxe,rxe", "--model names 2 models, but --nodes is 1"),
    ("--nodes 2 --model native,rxe", "--model cannot mix"),
    ("--qemu-args \\'", "--qemu-args"),
    ("--qemu-args -colour", "-colour: invalid option"),
    ("--kernel /dev", "--kernel: '/dev' is not a file"),
    ("--kernel /etc/passwd", "is not a Linux kernel"),
    ("--kernel-modules /dev", "--kernel-modules needs --kernel"),
    ("--accel fast", "--accel: invalid choice"),
    ("--run-dir /dev/null/logs", "--run-dir /dev/null/logs: Not a directory"),
    (f"--run-dir /tmp/{'x' * 80}", "is too long to hold sockets"),
])
def test_bad_option_is_named(arguments, message, scratch):
    result = run_vm(*shlex.split(arguments), "--", "true")
    assert (result.returncode, result.stdout) == (125, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_help_lists_the_options():
    result = run_vm("--help")
    assert result.returncode == 0
    assert "--share DIR" in result.stdout


def qemu_commands(*arguments):
    result = run_vm("--print-qemu", *arguments)
    assert result.returncode == 0, result.stderr
    return [shlex.split(line) for line in result.stdout.splitlines()]


def adapter_of(command):
    device, = (word for word in command if word.startswith("hca,"))
    return dict(pair.split("=") for pair in device.split(",")[1:])


def test_two_nodes_are_cabled_port_to_port(scratch):
    first, second = map(adapter_of, qemu_commands(
        "--nodes", 2, "--hca", "ports=2", "--hca", "guid=0x1000"))
    assert first["cable1"] == second["cable1"] != second["cable2"]
    assert first["cable2"] == second["cable2"]
    assert (first["guid"], second["guid"]) == ("0x1000", "0x1100")
    assert not list(scratch.iterdir())


def test_qemu_arguments_reach_each_node():
    commands = qemu_commands("--nodes", 2, "--model", "rxe", "--accel", "tcg",
                             "--qemu-args", "-D 'a log {node}'")
    assert [command[-2:] for command in commands] == [
        ["-D", "a log 1"], ["-D", "a log 2"]]
    assert "kvm" not in commands[0]
