/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for flow tables, and for their groups and entries. */
#include "model/cx4/steering/flow_table.h"

#include "model/cx4/shared/owner.h"

#define TABLE_COMMAND_SIZE 0x40
#define MATCH_SIZE 0x200
#define OUTER_HEADERS_SIZE 0x40
#define FLOW_LABEL_WORD 0x5c /* among the miscellaneous fields */

/* In the commands. */
enum {
    OTHER_VPORT = CX4_FIELD(0x040, 1),
    TABLE_TYPE = CX4_FIELD(0x080, 8), /* 0 is for receiving */
    TABLE = CX4_FIELD(0x0a8, 24),
    /* Of a table */
    TABLE_CHANGES = CX4_FIELD(0x070, 16),
    OFFLOADS = CX4_FIELD(0x0c0, 4),
    MISS_ACTION = CX4_FIELD(0x0c4, 4),
    LEVEL = CX4_FIELD(0x0c8, 8),
    LOG_SIZE = CX4_FIELD(0x0d8, 8),
    MISS_TABLE = CX4_FIELD(0x0e8, 24),
    /* Of a group */
    DESTROYED_GROUP = CX4_FIELD(0x0c0, 32),
    FIRST_INDEX = CX4_FIELD(0x0e0, 32),
    LAST_INDEX = CX4_FIELD(0x120, 32),
    MASK = 0x40,
    /* Of an entry */
    INDEX = CX4_FIELD(0x100, 32),
    GROUP = CX4_FIELD(0x220, 32),
    TAG = CX4_FIELD(0x248, 24),
    ACTION = CX4_FIELD(0x270, 16),
    DESTINATION_COUNT = CX4_FIELD(0x288, 24),
    COUNTER_COUNT = CX4_FIELD(0x2a8, 24),
    VALUE = 0x80,
    DESTINATIONS = 0x340,
};

enum {
    MISS_FORWARDS = 1,
    CHANGE_MISS = 1 << 0,
    ROOT_DISCONNECTS = 1,
    ENTRY_MODIFIES = 1,
    ACTION_ALLOW = 1 << 0,
    ACTION_DROP = 1 << 1,
    ACTION_FORWARD = 1 << 2,
    ACTION_COUNT = 1 << 3,
    TO_TABLE = 1,
    TO_TIR = 2,
    DESTINATION_SIZE = 8,
};

static bool is_for_receiving(HcaCommand *command)
{
    return hca_cx4_supported(command, !cx4_get(command->input, OTHER_VPORT),
                             "other_vport") &&
           hca_cx4_supported(command, !cx4_get(command->input, TABLE_TYPE),
                             "table_type");
}

static HcaCx4FlowTable *find_table(HcaCommand *command)
{
    is_for_receiving(command);
    return hca_cx4_command_object(command, CX4_FLOW_TABLE,
                                  cx4_get(command->input, TABLE));
}

static bool check_next_table(HcaCommand *command, const HcaCx4FlowTable *table,
                             uint32_t number)
{
    const HcaCx4FlowTable *next =
        hca_cx4_command_object(command, CX4_FLOW_TABLE, number);

    return next && hca_cx4_in_range(command, next->level > table->level,
                                    "the level of the next table");
}

static void set_miss(HcaCommand *command, HcaCx4FlowTable *table)
{
    unsigned action = cx4_get(command->input, MISS_ACTION);
    uint32_t next = action ? cx4_get(command->input, MISS_TABLE) : 0;

    if (hca_cx4_supported(command, action <= MISS_FORWARDS,
                          "table_miss_action") &&
        (!action || check_next_table(command, table, next))) {
        table->miss_table = next;
    }
}

static void create_table(HcaCommand *command)
{
    unsigned log_size = cx4_get(command->input, LOG_SIZE);
    HcaCx4FlowTable table = {
        .base.kind = CX4_FLOW_TABLE,
        .level = (uint8_t)cx4_get(command->input, LEVEL),
    };

    if (is_for_receiving(command) &&
        hca_cx4_supported(command, !cx4_get(command->input, OFFLOADS),
                          "reformat_en, decap_en or sw_owner") &&
        hca_cx4_in_range(command,
                         log_size <= CX4_LOG_MAX_FLOW_TABLE &&
                             table.level <= CX4_MAX_FLOW_LEVEL,
                         "log_size or level")) {
        table.size = 1U << log_size;
        set_miss(command, &table);
        hca_cx4_object_add(command, &table.base);
    }
}

static void modify_table(HcaCommand *command)
{
    HcaCx4FlowTable *table = find_table(command);

    if (table &&
        hca_cx4_supported(command,
                          cx4_get(command->input, TABLE_CHANGES) == CHANGE_MISS,
                          "modify_field_select")) {
        HcaCx4FlowTable changed = *table;

        set_miss(command, &changed);
        hca_cx4_object_change(&table->base, &changed.base);
    }
}

/*
 * Linux destroys its last table while that is the root. A process's object
 * that gets the same number later must not inherit the port's frames.
 */
static void destroy_table(HcaCommand *command)
{
    uint32_t *root = &hca_cx4(command->host)->setup.root_table;

    hca_cx4_object_destroy_unused(command, find_table(command));
    if (hca_command_ok(command) && *root == cx4_get(command->input, TABLE)) {
        *root = 0;
    }
}

static void set_root(HcaCommand *command)
{
    bool disconnects =
        cx4_get(command->input, CX4_MODIFIER) == ROOT_DISCONNECTS;

    if (disconnects ? is_for_receiving(command) : !!find_table(command)) {
        hca_cx4(command->host)->setup.root_table =
            disconnects ? 0 : cx4_get(command->input, TABLE);
    }
}

/* Returns whether it has no bits beyond those of `allowed`. */
static bool decode_match(const uint8_t *given, const uint8_t *allowed,
                         uint8_t match[CX4_MATCH_SIZE])
{
    uint8_t rest[MATCH_SIZE];

    memcpy(rest, given, sizeof(rest));
    for (size_t i = 0; i < CX4_MATCH_SIZE; i++) {
        size_t at = i < OUTER_HEADERS_SIZE
                        ? i
                        : FLOW_LABEL_WORD + i - OUTER_HEADERS_SIZE;

        match[i] = given[at] & allowed[i];
        rest[at] ^= match[i];
    }
    return hca_is_zero(rest, sizeof(rest));
}

static void create_group(HcaCommand *command)
{
    const HcaCx4FlowTable *table = find_table(command);
    HcaCx4FlowGroup group = {
        .base.kind = CX4_FLOW_GROUP,
        .table = cx4_get(command->input, TABLE),
        .first = cx4_get(command->input, FIRST_INDEX),
        .last = cx4_get(command->input, LAST_INDEX),
    };
    uint8_t matchable[CX4_MATCH_SIZE] = { 0 };

    hca_cx4_supported_match_mask(matchable);
    if (table &&
        hca_cx4_in_range(command,
                         group.first <= group.last && group.last < table->size,
                         "end_flow_index") &&
        hca_cx4_supported(
            command,
            decode_match(hca_cx4_input(command, MASK), matchable, group.mask),
            "match_criteria")) {
        hca_cx4_object_add(command, &group.base);
    }
}

static HcaCx4FlowGroup *find_group(HcaCommand *command, unsigned field)
{
    HcaCx4FlowGroup *group = hca_cx4_command_object(
        command, CX4_FLOW_GROUP, cx4_get(command->input, field));

    return group && hca_command_exists(
                        command, group->table == cx4_get(command->input, TABLE))
               ? group
               : NULL;
}

static void destroy_group(HcaCommand *command)
{
    find_table(command);
    hca_cx4_object_destroy_unused(command,
                                  find_group(command, DESTROYED_GROUP));
}

static int compare_entries(const void *first, const void *second)
{
    uint32_t a = ((const HcaCx4FlowEntry *)first)->index;
    uint32_t b = ((const HcaCx4FlowEntry *)second)->index;

    return (a > b) - (a < b);
}

static GList *find_entry(HcaCommand *command, const HcaCx4FlowTable *table)
{
    HcaCx4FlowEntry wanted = { .index = cx4_get(command->input, INDEX) };

    return g_list_find_custom(table->entries, &wanted, compare_entries);
}

/* It follows the destinations. */
static bool decode_counter(HcaCommand *command, HcaCx4FlowEntry *entry)
{
    size_t at = DESTINATIONS + cx4_get(command->input, DESTINATION_COUNT) *
                                   (size_t)DESTINATION_SIZE;

    if (!hca_cx4_in_range(command, cx4_get(command->input, COUNTER_COUNT) == 1,
                          "flow_counter_list_size") ||
        !hca_command_check_input_length(command, at + DESTINATION_SIZE)) {
        return false;
    }
    entry->counter = hca_get32(hca_cx4_input(command, at));
    return hca_cx4_command_object(command, CX4_FLOW_COUNTER, entry->counter);
}

/* An entry that allows a frame but has no destination drops it. */
static bool decode_actions(HcaCommand *command, const HcaCx4FlowTable *table,
                           HcaCx4FlowEntry *entry)
{
    bool counts = cx4_get(command->input, ACTION) & ACTION_COUNT;
    unsigned action = cx4_get(command->input, ACTION) & ~ACTION_COUNT;

    entry->count = action == ACTION_FORWARD
                       ? cx4_get(command->input, DESTINATION_COUNT)
                       : 0;
    if (!hca_cx4_supported(command,
                           action == ACTION_ALLOW || action == ACTION_DROP ||
                               action == ACTION_FORWARD || (counts && !action),
                           "action") ||
        (counts && !decode_counter(command, entry)) ||
        !hca_cx4_in_range(command, entry->count <= HCA_MAX_DESTINATIONS,
                          "destination_list_size") ||
        !hca_command_check_input_length(
            command, DESTINATIONS + entry->count * DESTINATION_SIZE)) {
        return false;
    }
    for (uint32_t i = 0; i < entry->count; i++) {
        const uint8_t *given =
            hca_cx4_input(command, DESTINATIONS + i * DESTINATION_SIZE);

        entry->destinations[i] = hca_get24(given + 1);
        if (given[0] == TO_TABLE) {
            check_next_table(command, table, entry->destinations[i]);
        } else if (hca_cx4_supported(command, given[0] == TO_TIR,
                                     "destination_type")) {
            hca_cx4_command_object(command, CX4_TIR, entry->destinations[i]);
        }
    }
    return hca_command_ok(command);
}

static void set_entry(HcaCommand *command)
{
    bool modifies = cx4_get(command->input, CX4_MODIFIER) == ENTRY_MODIFIES;
    HcaCx4FlowTable *table = find_table(command);
    const HcaCx4FlowGroup *group = find_group(command, GROUP);
    HcaCx4FlowEntry entry = {
        .base.kind = CX4_FLOW_ENTRY,
        .table = cx4_get(command->input, TABLE),
        .group = cx4_get(command->input, GROUP),
        .index = cx4_get(command->input, INDEX),
        .tag = cx4_get(command->input, TAG),
    };
    GList *old = table ? find_entry(command, table) : NULL;
    HcaCx4FlowEntry *added;

    if (!table || !group ||
        !hca_cx4_in_range(
            command, entry.index >= group->first && entry.index <= group->last,
            "flow_index") ||
        !hca_command_check(command, modifies == !!old,
                           HCA_CMD_STAT_BAD_OBJECT_STATE) ||
        !decode_actions(command, table, &entry)) {
        return;
    }
    memcpy(entry.mask, group->mask, sizeof(entry.mask));
    decode_match(hca_cx4_input(command, VALUE), group->mask, entry.value);
    if (old) {
        hca_cx4_object_change(old->data, &entry.base);
    } else if ((added = hca_cx4_object_add(command, &entry.base))) {
        table->entries =
            g_list_insert_sorted(table->entries, added, compare_entries);
    }
}

static void delete_entry(HcaCommand *command)
{
    HcaCx4FlowTable *table = find_table(command);
    GList *link = table ? find_entry(command, table) : NULL;

    if (hca_command_exists(command, link) && link &&
        hca_cx4_release_owner(command, link->data)) {
        hca_cx4_object_destroy(link->data);
        table->entries = g_list_delete_link(table->entries, link);
    }
}

const HcaCx4Command hca_cx4_flow_commands[] = {
    { CX4_USER_ETHERNET_RUNS(CREATE_FLOW_TABLE, create_table),
      .input = TABLE_COMMAND_SIZE, CX4_GIVES_NUMBER },
    { CX4_USER_ETHERNET_RUNS(MODIFY_FLOW_TABLE, modify_table),
      .input = TABLE_COMMAND_SIZE },
    { CX4_USER_ETHERNET_RUNS(DESTROY_FLOW_TABLE, destroy_table),
      .input = TABLE_COMMAND_SIZE },
    { CX4_ETHERNET_RUNS(SET_FLOW_TABLE_ROOT, set_root),
      .input = TABLE_COMMAND_SIZE },
    { CX4_USER_ETHERNET_RUNS(CREATE_FLOW_GROUP, create_group),
      .input = MASK + MATCH_SIZE, CX4_GIVES_NUMBER },
    { CX4_USER_ETHERNET_RUNS(DESTROY_FLOW_GROUP, destroy_group),
      .input = TABLE_COMMAND_SIZE },
    { CX4_USER_ETHERNET_RUNS(SET_FLOW_TABLE_ENTRY, set_entry),
      .input = DESTINATIONS },
    { CX4_USER_ETHERNET_RUNS(DELETE_FLOW_TABLE_ENTRY, delete_entry),
      .input = TABLE_COMMAND_SIZE },
    { 0 },
};

bool hca_cx4_link_flow_entries(HcaLoader *loader, void *owner)
{
    HcaFunction *function = &((HcaHost *)owner)->function;
    g_autoptr(GList) objects = hca_object_list(function, HCA_KIND_AUXILIARY);

    for (GList *link = objects; link; link = link->next) {
        HcaCx4FlowEntry *entry = link->data;
        HcaCx4FlowTable *table;

        if (((HcaCx4Object *)link->data)->kind != CX4_FLOW_ENTRY) {
            continue;
        }
        table = hca_cx4_object_find(function, CX4_FLOW_TABLE, entry->table);
        if (!table) {
            return false;
        }
        table->entries =
            g_list_insert_sorted(table->entries, entry, compare_entries);
    }
    return true;
}
