# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'crc.c',
  'dif.c',
  'ethernet.c',
  'ipoib.c',
  'opcode.c',
  'packet.c',
  'roce.c',
)
