# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files('ipoib.c', 'opcode.c', 'packet.c')
