# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line of scripts/run-vm.sh."""

import signal
import sys

from .. import host
from ..errors import EXIT_SETUP, SetupError


def _dispatch(words: list[str]) -> int:
    """Each imports only its own part, which is most of what exec costs."""
    if words[:1] in (["exec"], ["down"]):
        from . import client
        return (client.execute if words[0] == "exec" else client.down)(
            words[1:])
    from . import launch
    return launch.up(words[1:]) if words[:1] == ["up"] else launch.run(words)


def main() -> int:
    try:
        return _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (SetupError, OSError) as error:
        host.say(str(error))
        return EXIT_SETUP


if __name__ == "__main__":
    sys.exit(main())
