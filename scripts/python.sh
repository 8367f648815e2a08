#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Runs a module of the hcavm package as root, with Debian's Python.
set -eu

if [ "$(id -u)" -ne 0 ]; then
    if ! command -v sudo >/dev/null; then
        echo "hca: set-up needs root: become root, or install sudo" >&2
        exit 125
    fi
    kept=HCA_CACHE,HCA_RELOAD,HCA_STORE_AS,http_proxy,https_proxy,no_proxy
    exec sudo --preserve-env="$kept" "$0" "$@"
fi

if [ ! -x /usr/bin/python3 ]; then
    echo "hca: installing Debian packages: python3" >&2
    export DEBIAN_FRONTEND=noninteractive
    apt-get -qq update >&2 || :
    apt-get -qq -o DPkg::Lock::Timeout=600 install --no-install-recommends \
        python3 >/dev/null || exit 125
fi

PYTHONPATH=$(dirname "$(readlink -f "$0")")
# A user's checkout must not fill with root's files.
export PYTHONPATH PYTHONDONTWRITEBYTECODE=1
exec /usr/bin/python3 -P -s -m "$@"
