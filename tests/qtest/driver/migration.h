/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saving, loading and migrating a machine. Its RAM always stays in place. */
#ifndef HCA_QTEST_MIGRATION_H
#define HCA_QTEST_MIGRATION_H

#include "vm.h"

/* For a QMP command without arguments, such as "stop". */
void vm_command(Vm *vm, const char *name);
bool vm_is_running(Vm *vm);
/* Advances the clock by a nanosecond, and returns it. */
int64_t vm_clock(Vm *vm);

/* "savevm" and "loadvm", of one snapshot. False if QEMU refuses to save. */
bool vm_save(Vm *vm);
void vm_load(Vm *vm);
/* Does both, between "stop" and "cont", unless the state cannot be saved. */
bool vm_reload(Vm *vm);

/* Migrates it into a new QEMU, and ends the old one. */
void vm_migrate(Vm *vm);
/* The two halves of that. With a file, no two QEMUs run at once. */
void vm_migrate_to_file(Vm *vm, const char *path);
void vm_migrate_from_file(Vm *vm, const char *path);
/* What a new QEMU with these devices prints as it refuses the file. */
char *vm_file_refusal(Vm *vm, const char *devices, const char *path);
/* A migration to a QEMU with other devices, which must fail. */
void vm_migrate_in_vain(Vm *vm, const char *devices);

#endif
