# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the unit tests and the qtests, each case in a process of its own."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from .. import host
from ..build import qemu, unit
from ..errors import SetupError
from .report import Check, Outcome, Report, Selection

CASE_TIMEOUT = 600
SANITIZERS = {"G_SLICE": "always-malloc",
              "UBSAN_OPTIONS": "print_stacktrace=1:halt_on_error=1"}
QEMU_LEAKS = host.CHECKOUT / "tests/qtest/leaks-of-qemu"
OTHER_FINDING = re.compile(r"ERROR: AddressSanitizer|runtime error:")

QEMU_RACES = host.CHECKOUT / "tests/qtest/races-of-qemu"
RACE_REPORT = re.compile(r"WARNING: ThreadSanitizer.*?^SUMMARY[^\n]*",
                         re.DOTALL | re.MULTILINE)
# What follows the stacks of the accesses: who made the memory and the threads.
RACE_BACKGROUND = re.compile(r"^  (Location is|Mutex M|Thread T)",
                             re.MULTILINE)
# ThreadSanitizer loses track of the big lock once a coroutine has dropped it.
UNDER_ONE_LOCK = re.compile(
    r"\(mutexes:[^)]*\bwrite (M\d+)\b.*\(mutexes:[^)]*\bwrite \1\b", re.DOTALL)
# The first single-step the main thread; the other needs more than 8 GiB.
NOT_UNDER_TSAN = re.compile("/hca/polled/|/hca/vf/all_127_move_data")

Runner = Callable[[list[str], dict[str, str]], tuple[Outcome, str]]


def _run_case(command: list[str], env: dict[str, str]) -> tuple[Outcome, str]:
    succeeded, output = host.attempt(*command, env=env, timeout=CASE_TIMEOUT)
    result = re.search(r"^ok \d+ \S+(?: # SKIP(.*))?", output, re.MULTILINE)
    if not succeeded or not result:
        return "failed", output or "it ran no test"
    if result[1] is not None:
        return "skipped", result[1].strip() or "no reason given"
    return "passed", ""


def _run_sanitized_case(command: list[str],
                        env: dict[str, str]) -> tuple[Outcome, str]:
    """Whole stacks are slow, and only needed to tell whose a leak is."""
    outcome, output = _run_case(command, env)
    if "LeakSanitizer" not in output or OTHER_FINDING.search(output):
        return outcome, output
    return _run_case(command, env | {
        "ASAN_OPTIONS": "fast_unwind_on_malloc=0:malloc_context_size=10",
        "LSAN_OPTIONS": f"suppressions={QEMU_LEAKS}"})


def _is_ours(report: str) -> bool:
    accesses = RACE_BACKGROUND.split(report)[0]
    return "/qemu-hw/" in accesses and not UNDER_ONE_LOCK.search(accesses)


def _run_racing_case(command: list[str],
                     env: dict[str, str]) -> tuple[Outcome, str]:
    """Its shadow memory does not fit in with a kernel's wider ASLR."""
    with tempfile.TemporaryDirectory() as logs:
        outcome, output = _run_case(["setarch", "-R", *command], env | {
            "TSAN_OPTIONS": f"exitcode=0:atexit_sleep_ms=0:log_path={logs}/q:"
                            f"suppressions={QEMU_RACES}"})
        ours = [report for log in Path(logs).iterdir()
                for report in RACE_REPORT.findall(log.read_text())
                if _is_ours(report)]
    return ("failed", "\n".join(ours)) if ours else (outcome, output)


def _cases(program: Path, selection: Selection, env: dict[str, str],
           run: Runner = _run_case) -> Iterator[tuple[str, Check]]:
    command = [str(program), "--tap", *["-m", "slow"] * selection.full]
    paths = re.findall(r"^(?:# )?(/\S+)$", host.run(*command, "-l", env=env),
                       re.MULTILINE)
    if not paths:
        raise SetupError(f"{program} holds no tests")
    for path in paths:
        name = f"{program.name} {path}" + " reloaded" * ("HCA_RELOAD" in env)
        if selection.includes(name):
            yield name, partial(run, [*command, "-p", path], env)


def _unit_cases(selection: Selection,
                extra: dict[str, str]) -> Iterator[tuple[str, Check]]:
    tests = json.loads((unit.build() / "meson-info/intro-tests.json")
                       .read_text())
    for test in tests:
        yield from _cases(Path(test["cmd"][0]), selection,
                          SANITIZERS | test["env"] | extra)


def _qtest_cases(selection: Selection, extra: dict[str, str],
                 flavour: qemu.Flavour = qemu.PLAIN,
                 emulator: str = qemu.BINARY
                 ) -> Iterator[tuple[str, Check]]:
    env = {"QTEST_QEMU_BINARY": str(qemu.binary(flavour, emulator)),
           "HCA_STORED": str(host.CHECKOUT / "tests/stored")}
    runners = {qemu.SANITIZED: _run_sanitized_case,
               qemu.THREAD_SANITIZED: _run_racing_case}
    return _cases(qemu.qtest(), selection, env | extra,
                  runners.get(flavour, _run_case))


def run_unit(report: Report, selection: Selection) -> None:
    report.run(_unit_cases(selection, {}))


def run_qtests(report: Report, selection: Selection) -> None:
    env = {name: os.environ[name] for name in os.environ.keys()
           & {"HCA_STORE_AS", "HCA_RELOAD", "HCA_THREADS"}}
    report.run(_qtest_cases(selection, env))
    if selection.full:
        report.run(_qtest_cases(selection, env | {"HCA_RELOAD": "1"}))


def run_sanitized(report: Report, selection: Selection,
                  profile: str = os.devnull) -> None:
    """The qtests. A finding gives QEMU an exit status that fails the test."""
    # The symbols of the counters would be taken for the names of functions.
    env = SANITIZERS | {"HCA_MEMORY_COST": "2", "LLVM_PROFILE_FILE": profile,
                        "LLVM_SYMBOLIZER_OPTS": "--functions=short"}
    report.run((f"{name} sanitized", check)
               for name, check in _qtest_cases(selection, env, qemu.SANITIZED))


def run_races(report: Report, selection: Selection) -> None:
    """The qtests, with each adapter in a thread of its own."""
    env = SANITIZERS | {"HCA_MEMORY_COST": "10", "HCA_THREADS": "1"}
    cases = _qtest_cases(replace(selection, full=False), env,
                         qemu.THREAD_SANITIZED)
    report.run((f"{name} with threads", check) for name, check in cases
               if not NOT_UNDER_TSAN.search(name))


def run_on_newer_qemu(report: Report, selection: Selection) -> None:
    report.run((f"{name} on newer QEMU", check)
               for name, check in _qtest_cases(selection, {}, qemu.NEWER))


def run_on_other_machines(report: Report, selection: Selection) -> None:
    for emulator in qemu.OTHER_MACHINES.emulators:
        cases = _qtest_cases(selection, {}, qemu.OTHER_MACHINES, emulator)
        report.run((f"{name} on {emulator}", check) for name, check in cases)


def record(report: Report, selection: Selection, seeds: Path) -> None:
    """Runs both kinds, and has them write the fuzzers' starting inputs."""
    for cases in (_unit_cases, _qtest_cases):
        report.run(cases(selection, {"HCA_SEEDS": str(seeds)}))
