# SPDX-License-Identifier: GPL-2.0-or-later
# The project's tests/qtest/ is copied to cases/. It lists its files in
# hca_qtest_sources, and they make one program.
subdir('cases')
executable(
  'hca-qtest',
  hca_qtest_sources,
  c_args: hca_qemu_warnings,
  include_directories: [hca_includes, include_directories('..')],
  link_with: hca_lib,
  dependencies: [qemuutil, qos] + hca_libraries,
  build_by_default: false,
)
