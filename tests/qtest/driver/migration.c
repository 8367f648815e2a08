/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "migration.h"
#include "qobject/qdict.h"

/* Enough for both ends of a cable in one QEMU to meet again. */
#define MEETING_TURNS 12

void vm_command(Vm *vm, const char *name)
{
    qtest_qmp_assert_success(vm->qts, "{'execute': %s}", name);
}

static bool has_status(QTestState *qts, const char *query, const char *status)
{
    g_autoptr(QDict) reply =
        qtest_qmp_assert_success_ref(qts, "{'execute': %s}", query);

    return !g_strcmp0(qdict_get_try_str(reply, "status"), status);
}

bool vm_is_running(Vm *vm)
{
    return has_status(vm->qts, "query-status", "running");
}

int64_t vm_clock(Vm *vm)
{
    return qtest_clock_step(vm->qts, 1);
}

static void set_capability(QTestState *qts, const char *name, bool state)
{
    qtest_qmp_assert_success(
        qts,
        "{'execute': 'migrate-set-capabilities', 'arguments': "
        "{'capabilities': [{'capability': %s, 'state': %i}]}}",
        name, state);
}

static bool dismiss_job(Vm *vm)
{
    g_autoptr(QDict) reply = qtest_qmp(
        vm->qts, "{'execute': 'job-dismiss', 'arguments': {'id': 'create'}}");

    return qdict_haskey(reply, "return");
}

static void add_disk(Vm *vm)
{
    const char *path = test_path("disk");

    g_assert_true(g_file_set_contents(path, "", 0, NULL));
    qtest_qmp_assert_success(
        vm->qts,
        "{'execute': 'blockdev-add', 'arguments': {'driver': 'file', "
        "'node-name': 'file', 'filename': %s, 'cache': {'no-flush': true}}}",
        path);
    qtest_qmp_assert_success(
        vm->qts,
        "{'execute': 'blockdev-create', 'arguments': {'job-id': 'create', "
        "'options': {'driver': 'qcow2', 'file': 'file', 'size': 512}}}");
    WAIT_UNTIL(dismiss_job(vm));
    qtest_qmp_assert_success(
        vm->qts, "{'execute': 'blockdev-add', 'arguments': {'driver': 'qcow2', "
                 "'node-name': 'disk', 'file': 'file'}}");
    vm->has_disk = true;
}

bool vm_save(Vm *vm)
{
    g_autofree char *complaint = NULL;

    if (!vm->has_disk) {
        add_disk(vm);
        set_capability(vm->qts, "x-ignore-shared", true);
    }
    complaint = qtest_hmp(vm->qts, "savevm only");
    return !*complaint;
}

void vm_load(Vm *vm)
{
    g_autofree char *complaint = qtest_hmp(vm->qts, "loadvm only");

    g_assert_cmpstr(complaint, ==, "");
}

bool vm_reload(Vm *vm)
{
    bool saved;

    vm_command(vm, "stop");
    saved = vm_save(vm);
    if (saved) {
        vm_load(vm);
    }
    vm_command(vm, "cont");
    for (int i = 0; i < MEETING_TURNS; i++) {
        qtest_readb(vm->qts, board()->ram_base);
    }
    return saved;
}

static void prepare(QTestState *qts, const char *uri)
{
    set_capability(qts, "x-ignore-shared", true);
    set_capability(qts, "return-path", !g_str_has_prefix(uri, "file:"));
}

/* The clock of a qtest is not among what migrates. */
static QTestState *start_heir(Vm *vm, const char *devices, const char *uri)
{
    QTestState *heir = vm_spawn(vm, test_format("%s -incoming defer", devices));

    qtest_clock_set(heir, vm->migrated_at);
    prepare(heir, uri);
    qtest_qmp_assert_success(heir,
                             "{'execute': 'migrate-incoming', 'arguments': "
                             "{'uri': %s, 'exit-on-error': false}}",
                             uri);
    return heir;
}

static void send_state(Vm *vm, const char *uri, const char *outcome)
{
    prepare(vm->qts, uri);
    qtest_qmp_assert_success(
        vm->qts, "{'execute': 'migrate', 'arguments': {'uri': %s}}", uri);
    WAIT_UNTIL(has_status(vm->qts, "query-migrate", outcome));
}

static void move_in(Vm *vm, QTestState *heir)
{
    WAIT_UNTIL(has_status(heir, "query-migrate", "completed") &&
               !has_status(heir, "query-status", "inmigrate"));
    vm_replace(vm, heir);
}

void vm_migrate(Vm *vm)
{
    const char *uri = test_format("unix:%s", test_path("migration"));
    QTestState *heir;

    vm->migrated_at = vm_clock(vm);
    heir = start_heir(vm, vm->devices, uri);
    send_state(vm, uri, "completed");
    move_in(vm, heir);
}

void vm_migrate_in_vain(Vm *vm, const char *devices)
{
    const char *uri = test_format("unix:%s", test_path("migration"));
    QTestState *heir;

    vm->migrated_at = vm_clock(vm);
    heir = start_heir(vm, devices, uri);
    send_state(vm, uri, "failed");
    WAIT_UNTIL(vm_is_running(vm));
    qtest_quit(heir);
}

void vm_migrate_to_file(Vm *vm, const char *path)
{
    vm->migrated_at = vm_clock(vm);
    send_state(vm, test_format("file:%s", path), "completed");
    WAIT_UNTIL(has_status(vm->qts, "query-status", "postmigrate"));
}

void vm_migrate_from_file(Vm *vm, const char *path)
{
    move_in(vm, start_heir(vm, vm->devices, test_format("file:%s", path)));
}

char *vm_file_refusal(Vm *vm, const char *devices, const char *path)
{
    const char *output = test_path("output");
    QTestState *heir = start_heir(vm, test_format("%s 2>%s", devices, output),
                                  test_format("file:%s", path));
    char *message;

    WAIT_UNTIL(has_status(heir, "query-migrate", "failed"));
    qtest_quit(heir);
    g_assert_true(g_file_get_contents(output, &message, NULL, NULL));
    test_defer(g_free, message);
    return message;
}
