# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'atomic.c',
  'crc.c',
  'dif.c',
  'ethernet.c',
  'flow.c',
  'iwarp.c',
  'mpa.c',
  'offload.c',
  'opcode.c',
  'packet.c',
  'pause.c',
  'roce.c',
  'segment.c',
)
