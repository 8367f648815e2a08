/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adding the device to a running machine, and removing it. */
#include "driver/driver.h"
#include "qobject/qdict.h"

static unsigned open_files(QTestState *qts)
{
    g_autoptr(GDir) directory =
        g_dir_open(test_format("/proc/%d/fd", qtest_pid(qts)), 0, NULL);
    unsigned count = 0;

    while (g_dir_read_name(directory)) {
        count++;
    }
    return count;
}

static QDict *plug(QTestState *qts, const char *first, const char *second)
{
    return qtest_qmp(qts,
                     "{'execute': 'device_add', 'arguments': {"
                     "'driver': 'hca', 'id': 'card', 'bus': 'root-port', "
                     "'ports': 2, 'cable1': %s, 'cable2': %s}}",
                     first, second);
}

TEST(plug, leaves_no_file_open)
{
    const char *cable = test_path("plug-cable");
    QTestState *qts = qemu_start_with_port();
    unsigned before = open_files(qts);

    for (int round = 0; round < 3; round++) {
        g_autoptr(QDict) refusal = plug(qts, cable, "/nowhere/cable");
        g_autoptr(QDict) success = plug(qts, cable, cable);

        g_assert_true(qdict_haskey(refusal, "error"));
        g_assert_true(qdict_haskey(success, "return"));
        g_assert_cmpuint(open_files(qts), >, before);

        qemu_unplug(qts, "card");
        WAIT_UNTIL(open_files(qts) == before);
    }
    qtest_quit(qts);
}

/* With no guest, nothing else makes QEMU's heap grow. */
static unsigned resident_after(QTestState *qts, unsigned rounds)
{
    const char *cable = test_path("plug-cable");

    while (rounds--) {
        qtest_qmp_device_add(qts, "hca", "card",
                             "{'bus': 'root-port', 'ports': 2, 'vfs': 4, "
                             "'link2': 'roce', 'cable1': %s}",
                             cable);
        qemu_unplug(qts, "card");
    }
    return qemu_resident_kib(qts);
}

/*
 * Frees that RCU defers make the heap grow by steps, until it settles. With a
 * leak it never does.
 */
TEST(plug, leaves_no_memory_behind)
{
    const unsigned batches = 8, rounds = 100, slack_kib = 256;
    unsigned before, after, batch = 0;
    QTestState *qts;

    qemu_reuse_memory();
    qts = qemu_start_with_port();
    after = resident_after(qts, rounds);
    do {
        before = after;
        after = resident_after(qts, rounds);
    } while (after >= before + slack_kib && ++batch < batches);
    g_assert_cmpuint(after, <, before + slack_kib);
    qtest_quit(qts);
}
