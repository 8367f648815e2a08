/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-cx4: numbers in a saved state that name the wrong object. */
#include "driver/cx4.h"
#include "driver/migration.h"

#include "base/snapshot.h"

#include <zlib.h>

#define TABLE 0xa8, 24
#define DOMAIN_NUMBER 0x228, 24
#define ENTRY_GROUP 0x220, 32
#define ENTRY_DROPS { 0x270, 16, 2 }

typedef struct State {
    const char *path;
    char *bytes;
    size_t size;
    HcaSnapshotHeader *header;
    uint32_t length; /* behind the header */
} State;

static Cx4 *ethernet_new(void)
{
    return cx4_run(cx4_probe("link1=roce"));
}

static State save_state(Cx4 *cx)
{
    State state = { .path = test_path("state") };
    char *start;

    vm_migrate_to_file(cx->card->vm, state.path);
    vm_command(cx->card->vm, "cont");
    g_assert_true(
        g_file_get_contents(state.path, &state.bytes, &state.size, NULL));
    test_defer(g_free, state.bytes);
    /* The first is the list of properties. */
    start = memmem(state.bytes, state.size, HCA_SNAPSHOT_MAGIC, 8);
    start = memmem(start + 1, state.bytes + state.size - start - 1,
                   HCA_SNAPSHOT_MAGIC, 8);
    state.header = (HcaSnapshotHeader *)start;
    state.length = ldl_be_p(start - sizeof(uint32_t)) - sizeof(*state.header);
    return state;
}

/* The value of the first field of that name. A zero is not saved. */
static uint8_t *find_number(const State *state, const char *name)
{
    size_t size = strlen(name) + 1;
    uint8_t *key = memmem(state->header + 1, state->length, name, size);

    return key ? key + ROUND_UP(size, sizeof(uint64_t)) : NULL;
}

static void store_changes(const State *state)
{
    stl_le_p((char *)state->header + offsetof(HcaSnapshotHeader, crc),
             crc32_z(0, (uint8_t *)(state->header + 1), state->length));
    g_assert_true(
        g_file_set_contents(state->path, state->bytes, state->size, NULL));
}

/* Numbers come round again, and then a process's TIR would be the root. */
TEST(cx4, destroyed_table_is_no_longer_the_root)
{
    Cx4 *cx = ethernet_new();
    Field root = { TABLE, must(cx, CREATE_FLOW_TABLE) };
    Field other = { TABLE, must(cx, CREATE_FLOW_TABLE) };
    State state;

    must(cx, SET_FLOW_TABLE_ROOT, root);
    must(cx, DESTROY_FLOW_TABLE, other);
    state = save_state(cx);
    g_assert_nonnull(find_number(&state, "root_table"));
    must(cx, DESTROY_FLOW_TABLE, root);
    state = save_state(cx);
    g_assert_null(find_number(&state, "root_table"));
}

TEST(cx4, flow_entry_that_a_saved_state_refers_to_is_kept)
{
    Cx4 *cx = ethernet_new();
    uint32_t domain = must(cx, ALLOC_TRANSPORT_DOMAIN);
    uint32_t tis = must(cx, CREATE_TIS, { DOMAIN_NUMBER, domain });
    Field table = { TABLE, must(cx, CREATE_FLOW_TABLE) };
    uint32_t group = must(cx, CREATE_FLOW_GROUP, table);
    uint32_t entry = must(cx, SET_FLOW_TABLE_ENTRY, table,
                          { ENTRY_GROUP, group }, ENTRY_DROPS);
    State state = save_state(cx);
    uint8_t *number = find_number(&state, "domain");

    g_assert_cmpuint(*number, ==, domain);
    *number = (uint8_t)entry;
    store_changes(&state);
    vm_migrate_from_file(cx->card->vm, state.path);

    refused(cx, BUSY, DELETE_FLOW_TABLE_ENTRY, table);
    expect_broken(cx->card, "destroy-order");
    must(cx, DESTROY_TIS, { NUMBER, tis });
    must(cx, DELETE_FLOW_TABLE_ENTRY, table);
}

/* The model has no way to follow such a key's page tables. */
TEST(cx4, saved_key_of_another_model_is_refused)
{
    const uint8_t list_key = 8, table_region = 6;
    Cx4 *cx = ethernet_new();
    State state;
    uint8_t *type;

    must(cx, DESTROY_MKEY, { NUMBER, cx->key >> 8 });
    must(cx, CREATE_MKEY, { KEY_MODE(IN_COMMAND), 1 },
         { KEY_FREE(IN_COMMAND), 1 }, { KEY_UPDATABLE(IN_COMMAND), 1 },
         { KEY_QPN(IN_COMMAND), 0xffffff }, { KEY_PD(IN_COMMAND), cx->pd },
         { KEY_CAPACITY(IN_COMMAND), 4 }, { KEY_LOG_PAGE(IN_COMMAND), 12 });
    state = save_state(cx);
    type = memmem(state.header, state.length, "type\0\0\0\0\10", 9);
    g_assert_cmpuint(type[8], ==, list_key);
    type[8] = table_region;
    store_changes(&state);
    g_assert_nonnull(
        strstr(vm_file_refusal(cx->card->vm, cx->card->vm->devices, state.path),
               "needs a feature that is off"));
}
