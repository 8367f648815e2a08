/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for flow tables, and for their groups and entries. */
#include "model/cx4/steering/flow_table.h"

#include "model/cx4/eswitch/forwarding.h"
#include "model/cx4/shared/owner.h"
#include "model/cx4/steering/match.h"

#define TABLE_COMMAND_SIZE 0x40

/* In the commands. */
enum {
    TABLE_TYPE = CX4_FIELD(0x080, 8),
    TABLE = CX4_FIELD(0x0a8, 24),
    /* Of a table */
    TABLE_CHANGES = CX4_FIELD(0x070, 16),
    OFFLOADS = CX4_FIELD(0x0c0, 4),
    MISS_ACTION = CX4_FIELD(0x0c4, 4),
    LEVEL = CX4_FIELD(0x0c8, 8),
    LOG_SIZE = CX4_FIELD(0x0d8, 8),
    MISS_TABLE = CX4_FIELD(0x0e8, 24),
    LAG_NEXT_TABLE = CX4_FIELD(0x108, 24),
    /* Of a group */
    DESTROYED_GROUP = CX4_FIELD(0x0c0, 32),
    FIRST_INDEX = CX4_FIELD(0x0e0, 32),
    LAST_INDEX = CX4_FIELD(0x120, 32),
    MASK = 0x40,
    /* Of an entry */
    INDEX = CX4_FIELD(0x100, 32),
    PUSHED_TYPE = CX4_FIELD(0x200, 16),
    PUSHED_TAG = CX4_FIELD(0x210, 16),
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
    MISS_LEAVES_DOMAIN = 2,
    CHANGE_MISS = 1 << 0,
    CHANGE_LAG_NEXT_TABLE = 1 << 15,
    TABLE_PARTS_PORTS = 1,
    ROOT_DISCONNECTS = 1,
    ENTRY_MODIFIES = 1,
    ACTION_ALLOW = 1 << 0,
    ACTION_DROP = 1 << 1,
    ACTION_FORWARD = 1 << 2,
    ACTION_COUNT = 1 << 3,
    ACTION_POP = 1 << 7,
    ACTION_PUSH = 1 << 8,
    TO_VPORT = 0,
    TO_TABLE = 1,
    TO_TIR = 2,
    DESTINATION_SIZE = 8,
};

static bool is_acl(unsigned type)
{
    return type == CX4_TABLE_INGRESS_ACL || type == CX4_TABLE_EGRESS_ACL;
}

/* Of the type of table that the command names; NULL on failure. */
static uint32_t *find_root(HcaCommand *command)
{
    HcaCx4Setup *setup = &hca_cx4(command->host)->setup;
    unsigned type = cx4_get(command->input, TABLE_TYPE);
    const HcaVport *vport = hca_cx4_named_vport(command);
    unsigned index = vport ? vport->function->index : 0;
    uint32_t *const roots[] = {
        [CX4_TABLE_RECEIVING] = &setup->root_table,
        [CX4_TABLE_EGRESS_ACL] = &setup->egress_acls[index],
        [CX4_TABLE_INGRESS_ACL] = &setup->ingress_acls[index],
        [CX4_TABLE_FDB] = &setup->fdb_root,
        [CX4_TABLE_RDMA] = &setup->rdma_root,
    };
    uint32_t *root = type < G_N_ELEMENTS(roots) ? roots[type] : NULL;

    hca_cx4_supported(command,
                      root && (!type || hca_cx4_manages_eswitch(command->host)),
                      "table_type");
    hca_cx4_supported(command,
                      is_acl(type) || vport == hca_cx4_vport(command->host),
                      "other_vport");
    return hca_cx4_driver_only(command, type, "table_type") ? root : NULL;
}

static HcaCx4FlowTable *find_of_type(HcaCommand *command, uint32_t number)
{
    HcaCx4FlowTable *table =
        hca_cx4_command_object(command, CX4_FLOW_TABLE, number);

    return table && hca_command_exists(command,
                                       table->type ==
                                           cx4_get(command->input, TABLE_TYPE))
               ? table
               : NULL;
}

static HcaCx4FlowTable *find_table(HcaCommand *command)
{
    find_root(command);
    return find_of_type(command, cx4_get(command->input, TABLE));
}

static bool check_next_table(HcaCommand *command, const HcaCx4FlowTable *table,
                             uint32_t number)
{
    const HcaCx4FlowTable *next = find_of_type(command, number);

    return next && hca_cx4_in_range(command, next->level > table->level,
                                    "the level of the next table");
}

/*
 * A bond's table that parts the frames of its two ports passes all on: the
 * second port's go straight to the second PF.
 */
static void set_miss(HcaCommand *command, HcaCx4FlowTable *table,
                     bool parts_ports)
{
    unsigned action = cx4_get(command->input, MISS_ACTION);
    uint32_t next =
        cx4_get(command->input, parts_ports ? LAG_NEXT_TABLE : MISS_TABLE);
    bool forwards = parts_ports ? next : action == MISS_FORWARDS;

    if (hca_cx4_supported(command,
                          action <= (table->type == CX4_TABLE_RDMA
                                         ? MISS_LEAVES_DOMAIN
                                         : MISS_FORWARDS),
                          "table_miss_action") &&
        (!forwards || check_next_table(command, table, next))) {
        table->miss_table = forwards ? next : 0;
        table->leaves_domain = action == MISS_LEAVES_DOMAIN;
    }
}

static void create_table(HcaCommand *command)
{
    unsigned log_size = cx4_get(command->input, LOG_SIZE);
    HcaCx4FlowTable table = {
        .base.kind = CX4_FLOW_TABLE,
        .type = (uint8_t)cx4_get(command->input, TABLE_TYPE),
        .level = (uint8_t)cx4_get(command->input, LEVEL),
    };

    if (find_root(command) &&
        hca_cx4_supported(command, !cx4_get(command->input, OFFLOADS),
                          "reformat_en, decap_en or sw_owner") &&
        hca_cx4_in_range(command,
                         log_size <= CX4_LOG_MAX_FLOW_TABLE &&
                             (table.level <= CX4_MAX_FLOW_LEVEL ||
                              table.type == CX4_TABLE_FDB),
                         "log_size or level")) {
        table.size = 1U << log_size;
        set_miss(command, &table,
                 cx4_get(command->input, CX4_MODIFIER) == TABLE_PARTS_PORTS);
        hca_cx4_object_add(command, &table.base);
    }
}

static void modify_table(HcaCommand *command)
{
    unsigned changes = cx4_get(command->input, TABLE_CHANGES);
    HcaCx4FlowTable *table = find_table(command);

    if (table && hca_cx4_supported(command,
                                   changes == CHANGE_MISS ||
                                       changes == CHANGE_LAG_NEXT_TABLE,
                                   "modify_field_select")) {
        HcaCx4FlowTable changed = *table;

        set_miss(command, &changed, changes == CHANGE_LAG_NEXT_TABLE);
        hca_cx4_object_change(&table->base, &changed.base);
    }
}

/*
 * Linux destroys its last table while that is the root. A process's object
 * that gets the same number later must not inherit the port's frames.
 */
static void destroy_table(HcaCommand *command)
{
    uint32_t *root = find_root(command);

    hca_cx4_object_destroy_unused(command, find_table(command));
    if (root && hca_command_ok(command) &&
        *root == cx4_get(command->input, TABLE)) {
        *root = 0;
        hca_cx4_fdb_changed(command->host);
    }
}

static void set_root(HcaCommand *command)
{
    bool disconnects =
        cx4_get(command->input, CX4_MODIFIER) == ROOT_DISCONNECTS;
    uint32_t *root = find_root(command);

    if (root && (disconnects || find_table(command))) {
        *root = disconnects ? 0 : cx4_get(command->input, TABLE);
        hca_cx4_fdb_changed(command->host);
    }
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
        hca_cx4_supported(command,
                          hca_cx4_decode_match(hca_cx4_input(command, MASK),
                                               matchable, group.mask),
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

static void decode_vport(HcaCommand *command, HcaCx4FlowEntry *entry,
                         uint32_t number)
{
    if (hca_cx4_in_range(
            command,
            (number == CX4_UPLINK ||
             number <= command->host->function.adapter->config.vfs) &&
                entry->vport_count < G_N_ELEMENTS(entry->vports),
            "a destination's vport")) {
        entry->vports[entry->vport_count++] =
            number == CX4_UPLINK ? HCA_UPLINK : (uint8_t)number;
    }
}

static void decode_destination(HcaCommand *command,
                               const HcaCx4FlowTable *table,
                               HcaCx4FlowEntry *entry, const uint8_t *given)
{
    uint32_t number = hca_get24(given + 1);

    if (given[0] == TO_VPORT && table->type == CX4_TABLE_FDB) {
        decode_vport(command, entry, number);
        return;
    }
    if (given[0] == TO_TABLE) {
        check_next_table(command, table, number);
    } else if (hca_cx4_supported(command, given[0] == TO_TIR && !table->type,
                                 "destination_type")) {
        hca_cx4_command_object(command, CX4_TIR, number);
    }
    if (hca_cx4_in_range(command, entry->count < CX4_MAX_DESTINATIONS,
                         "destination_list_size")) {
        entry->destinations[entry->count++] = number;
    }
}

static unsigned tag_actions_of(unsigned type)
{
    return type == CX4_TABLE_FDB           ? ACTION_POP | ACTION_PUSH
           : type == CX4_TABLE_INGRESS_ACL ? ACTION_PUSH
           : type == CX4_TABLE_EGRESS_ACL  ? ACTION_POP
                                           : 0;
}

/* In a table for receiving, an entry that only allows a frame drops it. */
static bool decode_actions(HcaCommand *command, const HcaCx4FlowTable *table,
                           HcaCx4FlowEntry *entry)
{
    unsigned actions = cx4_get(command->input, ACTION);
    unsigned fate = actions & ~(ACTION_COUNT | tag_actions_of(table->type));
    bool counts = actions & ACTION_COUNT;
    uint32_t count =
        fate == ACTION_FORWARD ? cx4_get(command->input, DESTINATION_COUNT) : 0;

    entry->allows = fate == ACTION_ALLOW;
    entry->pops = actions & ACTION_POP;
    entry->pushes = actions & ACTION_PUSH;
    entry->pushed_tag = (uint16_t)cx4_get(command->input, PUSHED_TAG);
    if (!hca_cx4_supported(command,
                           fate == ACTION_ALLOW || fate == ACTION_DROP ||
                               fate == ACTION_FORWARD || (counts && !fate),
                           "action") ||
        !hca_cx4_supported(command,
                           !entry->pushes ||
                               cx4_get(command->input, PUSHED_TYPE) ==
                                   HCA_ETHERTYPE_VLAN,
                           "the ethtype of push_vlan") ||
        (counts && !decode_counter(command, entry)) ||
        !hca_cx4_in_range(command,
                          count <= (table->type == CX4_TABLE_FDB
                                        ? G_N_ELEMENTS(entry->vports)
                                        : CX4_MAX_DESTINATIONS),
                          "destination_list_size") ||
        !hca_command_check_input_length(
            command, DESTINATIONS + count * DESTINATION_SIZE)) {
        return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        decode_destination(
            command, table, entry,
            hca_cx4_input(command, DESTINATIONS + i * DESTINATION_SIZE));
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
        !hca_command_check(command,
                           old || g_list_length(table->entries) <
                                      1U << CX4_LOG_MAX_FLOWS,
                           HCA_CMD_STAT_LIMIT) ||
        !decode_actions(command, table, &entry)) {
        return;
    }
    memcpy(entry.mask, group->mask, sizeof(entry.mask));
    hca_cx4_decode_match(hca_cx4_input(command, VALUE), group->mask,
                         entry.value);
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
      .input = MASK + CX4_GIVEN_MATCH_SIZE, CX4_GIVES_NUMBER },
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
        table->entries = g_list_prepend(table->entries, entry);
    }
    for (GList *link = objects; link; link = link->next) {
        HcaCx4FlowTable *table = link->data;

        if (table->base.kind == CX4_FLOW_TABLE) {
            if (g_list_length(table->entries) > 1U << CX4_LOG_MAX_FLOWS) {
                return false;
            }
            table->entries = g_list_sort(table->entries, compare_entries);
        }
    }
    return true;
}
