# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'checks.c',
  'completions.c',
  'delay.c',
  'finding.c',
  'ledger.c',
  'pacing.c',
  'placement.c',
  'snapshot.c',
  'strict.c',
  'watch.c',
)
