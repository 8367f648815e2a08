# SPDX-License-Identifier: GPL-2.0-or-later
# Each is NAME.c, with inputs in cases/NAME. True for those whose input is a script.
fuzzers = {
  'cable': true,
  'card': true,
  'iwarp': true,
  'rules': false,
  'sockets': true,
  'switch': true,
  'topology': false,
}
if has_server
  fuzzers += {'server': true}
endif

fuzz_support = static_library(
  'fuzz-support',
  files('fuzz.c', 'guest_ram.c', 'owner.c', 'sums.c', 'tamperer.c'),
  include_directories: test_includes,
  dependencies: fabric_dep,
)

foreach name, scripted : fuzzers
  common = {
    'include_directories': test_includes,
    'link_with': [fuzz_support, test_support],
    'dependencies': [fabric_dep, name == 'server' ? client_dep : []],
  }
  if get_option('fuzzing')
    executable(
      name + '_fuzzer',
      [name + '.c'] + (scripted ? ['mutator.c'] : []),
      link_args: '-fsanitize=fuzzer',
      kwargs: common,
    )
  else
    test(
      name + '_cases',
      executable(name + '_cases', name + '.c', 'replay.c', kwargs: common),
      args: '--tap',
      env: {'HCA_CASES': meson.current_source_dir() / 'cases' / name},
      protocol: 'tap',
      timeout: 600,
    )
  endif
endforeach
