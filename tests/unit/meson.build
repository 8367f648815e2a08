# SPDX-License-Identifier: GPL-2.0-or-later
test_support = static_library(
  'test-support',
  files(
    'support/bad_cable.c',
    'support/cable_end.c',
    'support/connection.c',
    'support/fake_machine.c',
    'support/hex.c',
    'support/iwarp_peer.c',
    'support/rig.c',
    'support/subnet.c',
  ),
  dependencies: hca_dep,
)

# Each is NAME_test.c.
unit_tests = [
  'agent',
  'alarm',
  'bridge',
  'capture',
  'dif',
  'flow',
  'ipoib',
  'fault_packet',
  'fault_rule',
  'iwarp',
  'iwarp_peer',
  'link',
  'packet',
  'port',
  'relay',
  'reliable',
  'roce',
  'shm',
  'stream',
  'switch_agent',
  'topology',
  'transport',
]

foreach name : unit_tests
  program = executable(
    name + '_test',
    name + '_test.c',
    link_with: test_support,
    dependencies: hca_dep,
  )
  test(name, program, args: '--tap', protocol: 'tap', timeout: 600)
endforeach
