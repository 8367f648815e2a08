# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'error_log.c',
  'fault.c',
  'frame.c',
  'health.c',
  'refusals.c',
)
