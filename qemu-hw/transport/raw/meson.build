# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'raw.c',
  'snapshot.c',
  'steering.c',
  'transport.c',
)
