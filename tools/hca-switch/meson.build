# SPDX-License-Identifier: GPL-2.0-or-later
executable(
  'hca-switch',
  files('loop.c', 'main.c', 'output.c', 'picture.c'),
  dependencies: hca_dep,
)
