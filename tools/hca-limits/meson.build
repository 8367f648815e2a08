# SPDX-License-Identifier: GPL-2.0-or-later
executable('hca-limits', files('main.c'), dependencies: glib)
