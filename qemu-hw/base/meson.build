# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files('alarm.c', 'machine.c', 'table.c')
