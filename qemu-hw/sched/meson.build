# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'busy_poll.c',
  'scheduler.c',
)
