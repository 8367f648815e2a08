# SPDX-License-Identifier: GPL-2.0-or-later
# qemu-hw/, firmware-spec/include/ and lwip/ are copied beside this file.
lwip_root = '../../../../lwip'
subdir('qemu-hw')
subdir('qemu-hw/frontend/qemu')

hca_warnings = ['-Wextra', '-Werror', '-Wno-unused-parameter']
if cc.get_id() == 'clang'
  # About QEMU's macros for properties, and about lwIP.
  hca_warnings += ['-Wno-null-pointer-subtraction',
                   '-Wno-tautological-constant-out-of-range-compare']
endif
# QEMU's own headers compare signed with unsigned values.
hca_qemu_warnings = hca_warnings + ['-Wno-sign-compare']

hca_libraries = [glib, zlib, dependency('libisal')]
hca_lib = static_library(
  'hca',
  hca_sources,
  c_args: hca_warnings,
  include_directories: hca_includes,
  dependencies: hca_libraries,
  build_by_default: false,
)
# Not through trace_events_subdirs, which would need a longer patch.
hca_trace = []
foreach format : ['h', 'c']
  hca_trace += custom_target(
    'trace-hca.' + format,
    output: 'trace-hca.' + format,
    input: 'qemu-hw/frontend/qemu/trace-events',
    command: [tracetool, '--group=hca', '--format=' + format, '@INPUT@',
              '@OUTPUT@'],
    depend_files: tracetool_depends,
  )
endforeach
hca_pci_lib = static_library(
  'hca-pci',
  hca_pci_sources + hca_trace + genh,
  c_args: hca_qemu_warnings,
  include_directories: hca_includes,
  dependencies: hca_libraries,
  build_by_default: false,
)
system_ss.add(
  when: 'CONFIG_HCA',
  if_true: declare_dependency(
    dependencies: hca_libraries,
    objects: [
      hca_lib.extract_all_objects(recursive: false),
      hca_pci_lib.extract_all_objects(recursive: false),
    ],
  ),
)

# For the launcher's --share. It needs QEMU's 9p, which the adapter does not.
hca_share_lib = static_library(
  'hca-share',
  hca_share_sources + genh,
  c_args: hca_qemu_warnings,
  include_directories: hca_includes,
  dependencies: glib,
  build_by_default: false,
)
system_ss.add(
  when: ['CONFIG_HCA', 'CONFIG_VIRTIO_9P'],
  if_true: declare_dependency(
    objects: hca_share_lib.extract_all_objects(recursive: false),
  ),
)

# For guests under the KVM of an x86 host.
if host_machine.cpu_family() == 'x86_64' and host_machine.system() == 'linux'
  hca_kvm_lib = static_library(
    'hca-kvm',
    hca_kvm_sources + genh,
    c_args: hca_qemu_warnings,
    include_directories: hca_includes,
    dependencies: glib,
    build_by_default: false,
  )
  specific_ss.add(
    when: ['CONFIG_HCA', 'CONFIG_KVM'],
    if_true: declare_dependency(
      objects: hca_kvm_lib.extract_all_objects(recursive: false),
    ),
  )
endif
