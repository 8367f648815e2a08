# SPDX-License-Identifier: GPL-2.0-or-later
"""In a guest: runs rdma-core's vendor-neutral tests, a process for each.

Prints "RESULT outcome name reason" for each test. Arguments are those of
rdma-core's run_tests.py; any others select tests by a part of their name.
A vendor's module runs only if an argument starts with its name.
"""

import importlib.util
import os
import random
import signal
import sys
import unittest
from pathlib import Path

TESTS = Path("/opt/rdma-core/tests")
VENDORS = ("test_mlx5", "test_efa")
TIMEOUT = 240


def cases(suite):
    for item in suite:
        if isinstance(item, unittest.TestSuite):
            yield from cases(item)
        else:
            yield item


def load():
    """Imports once, for all processes: that is slow under emulation."""
    sys.path[:0] = [str(TESTS), str(TESTS.parent)]
    importlib.import_module("args_parser").parser.parse_args()
    # Without the package's own start-up, which imports every vendor's tests.
    sys.modules["tests"] = importlib.util.module_from_spec(
        importlib.util.find_spec("tests"))
    found = {}
    for path in sorted(TESTS.glob("test_*.py")):
        if not path.name.startswith(VENDORS) or any(
                part.startswith(path.stem) for part in sys.argv[1:]):
            module = importlib.import_module(f"tests.{path.stem}")
            suite = unittest.defaultTestLoader.loadTestsFromModule(module)
            found |= {case.id().removeprefix("tests."): case
                      for case in cases(suite)}
    return found


def outcome_of(case):
    result = unittest.TestResult()
    case.run(result)
    problems = result.errors + result.failures
    for _, trace in problems:
        print(trace, flush=True)
    if problems:
        return "fail", problems[0][1].splitlines()[-1]
    return ("skip", result.skipped[0][1]) if result.skipped else ("pass", "")


def run(name, case):
    child = os.fork()
    if not child:
        signal.alarm(TIMEOUT)
        random.seed(name)
        outcome, reason = outcome_of(case)
        print("\nRESULT", outcome, name, reason, flush=True)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status:
        print("\nRESULT fail", name, f"ended with status {status}", flush=True)


def main():
    for name, case in load().items():
        if not sys.argv[1:] or any(part in name for part in sys.argv[1:]):
            run(name, case)


if __name__ == "__main__":
    main()
