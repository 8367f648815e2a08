/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands on the MPT, whose entries are regions and windows. */
#include "model/cx3/memory/icm.h"

#include "memory/key.h"

#define ENTRY_SIZE (1 << CX3_LOG_CONTEXT)
#define OWNED_BY_DRIVER 0xf
#define WITHOUT_OUTPUT 1

enum {
    STATUS = CX3_BITS(0x00, 28, 4),
    IS_PHYSICAL = CX3_BITS(0x00, 9, 1),
    IS_REGION = CX3_BITS(0x00, 8, 1),
    BINDS_TO_QP = CX3_BITS(0x04, 7, 1),
    KEY_BYTE = CX3_BYTE(0x08),
    HANDLE = CX3_NUMBER(0x08), /* the entry's index, below a part that varies */
    IS_FAST = CX3_BITS(0x0c, 27, 1),
    PD = CX3_NUMBER(0x0c),
    START = 0x10,
    LENGTH = 0x18,
    IS_ENDLESS = CX3_BITS(0x28, 22, 1),
    MTT = 0x2c,
    MTT_SIZE = CX3_WORD(0x34),
    LOG_PAGE_SIZE = CX3_BITS(0x38, 0, 5),
};

static unsigned decode_access(const uint8_t *entry)
{
    static const struct {
        unsigned flag;
        unsigned right;
    } rights[] = {
        { CX3_BITS(0, 11, 1), HCA_MAY_WRITE_LOCALLY },
        { CX3_BITS(0, 12, 1), HCA_MAY_READ },
        { CX3_BITS(0, 13, 1), HCA_MAY_WRITE },
        { CX3_BITS(0, 14, 1), HCA_MAY_ATOMIC },
        { CX3_BITS(0, 15, 1), HCA_MAY_BIND },
    };
    unsigned access = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(rights); i++) {
        access |= cx3_get(entry, rights[i].flag) ? rights[i].right : 0;
    }
    return access;
}

static HcaKeyType decode_type(const uint8_t *entry)
{
    if (!cx3_get(entry, IS_REGION)) {
        return cx3_get(entry, BINDS_TO_QP) ? HCA_WINDOW_2 : HCA_WINDOW_1;
    }
    if (cx3_get(entry, IS_PHYSICAL)) {
        return HCA_PHYSICAL_REGION;
    }
    return cx3_get(entry, IS_FAST) ? HCA_FAST_REGION : HCA_PAGED_REGION;
}

static bool is_at(const HcaHost *host, const uint8_t *entry, uint32_t index)
{
    return cx3_get(entry, HANDLE) %
               hca_cx3_table_entries(host, CX3_MPT_TABLE) ==
           index;
}

static bool create_key(HcaCx3Command *command, const uint8_t *entry)
{
    HcaKeyParams params = {
        .type = decode_type(entry),
        .key_byte = (uint8_t)cx3_get(entry, KEY_BYTE),
        .mapping = {
            .access = decode_access(entry),
            .iova = hca_get64(entry + START),
            .length = hca_get64(entry + LENGTH),
        },
    };
    HcaCx3Buffer buffer = {
        .mtt = hca_get64(entry + MTT),
        .most_entries = cx3_get(entry, MTT_SIZE),
        .log_page_size = cx3_get(entry, LOG_PAGE_SIZE),
        .start = params.mapping.iova % (1ULL << cx3_get(entry, LOG_PAGE_SIZE)),
        .length = params.mapping.length,
    };
    uint64_t *pages = NULL;
    HcaKey *key;

    if (params.type == HCA_PAGED_REGION) {
        pages = hca_cx3_read_pages(command, &buffer, &params.mapping);
        params.capacity = params.mapping.page_count;
    } else if (params.type == HCA_FAST_REGION) {
        params.capacity = cx3_get(entry, MTT_SIZE);
        hca_cx3_valid(command, params.capacity <= CX3_MAX_FAST_PAGES);
    } else if (params.type == HCA_PHYSICAL_REGION) {
        hca_cx3_valid(command, !params.mapping.iova &&
                                   (params.mapping.length == UINT64_MAX ||
                                    cx3_get(entry, IS_ENDLESS)));
    }
    params.pd = hca_cx3_domain(command, HCA_KIND_PD, cx3_get(entry, PD));
    if (hca_cx3_claim_number(command, HCA_KIND_REGION,
                             cx3_get(entry, HANDLE))) {
        hca_command_result(
            &command->base,
            hca_key_create(&command->base.host->function, &params, &key));
    }
    hca_cx3_drop_domain(params.pd);
    g_free(pages);
    return hca_cx3_ok(command);
}

/* Reads the entry from ICM. NULL if the card does not own it. */
static HcaKey *key_at(const HcaHost *host, uint32_t index, uint8_t *entry)
{
    return hca_cx3_table_read(host, CX3_MPT_TABLE, index, entry, ENTRY_SIZE) &&
                   is_at(host, entry, index)
               ? (HcaKey *)hca_cx3_find(host, HCA_KIND_REGION,
                                        cx3_get(entry, HANDLE))
               : NULL;
}

static void set_released(const HcaHost *host, uint32_t index, bool released)
{
    uint64_t *word = &hca_cx3_setup(host)->released_keys[index / 64];
    uint64_t bit = 1ULL << index % 64;

    *word = released ? *word | bit : *word & ~bit;
}

static void sw2hw_mpt(HcaCx3Command *command)
{
    const HcaHost *host = command->base.host;
    uint32_t index = command->modifier;
    uint8_t old[ENTRY_SIZE];

    if (hca_cx3_check_entry(command, CX3_MPT_TABLE, index) &&
        hca_cx3_valid(command, is_at(host, command->input, index)) &&
        hca_command_check(&command->base, !key_at(host, index, old),
                          HCA_CMD_STAT_BAD_OBJECT_STATE) &&
        create_key(command, command->input)) {
        hca_field_replace(command->input, STATUS, 0);
        hca_cx3_table_write(host, CX3_MPT_TABLE, index, command->input,
                            ENTRY_SIZE);
        set_released(host, index, false);
    }
}

static void hw2sw_mpt(HcaCx3Command *command)
{
    const HcaHost *host = command->base.host;
    /* As the PF's driver takes it, when it checks whose entry it is. */
    uint32_t index =
        command->modifier & (hca_cx3_table_entries(host, CX3_MPT_TABLE) - 1);
    HcaKey *key = key_at(host, index, command->output);
    HcaObject *pd = key ? key->pd : NULL;

    if (!hca_cx3_check_entry(command, CX3_MPT_TABLE, index) ||
        !hca_command_exists(&command->base,
                            key || hca_cx3_has_lost_objects(host)) ||
        !hca_cx3_check(command, !key || hca_key_destroy(key) == HCA_OK,
                       CX3_REGION_IS_BOUND)) {
        return;
    }
    hca_cx3_drop_domain(pd);
    hca_field_replace(command->output, STATUS, OWNED_BY_DRIVER);
    hca_cx3_table_write(host, CX3_MPT_TABLE, index, command->output,
                        ENTRY_SIZE);
    set_released(host, index, true);
}

static void query_mpt(HcaCx3Command *command)
{
    hca_command_exists(
        &command->base,
        key_at(command->base.host, command->modifier, command->output));
}

/* Returns false if the entry is unusable. */
static bool take_back(HcaCx3Command *command, uint32_t index)
{
    HcaHost *host = command->base.host;
    uint8_t entry[ENTRY_SIZE];
    bool present =
        hca_cx3_table_read(host, CX3_MPT_TABLE, index, entry, ENTRY_SIZE) &&
        is_at(host, entry, index);

    if (present && cx3_get(entry, STATUS) == OWNED_BY_DRIVER) {
        return true;
    }
    set_released(host, index, false);
    if (present && !create_key(command, entry)) {
        hca_rule_broken(host, HCA_RULE_RING_LAYOUT,
                        "SYNC_TPT found MPT entry 0x%x unusable", index);
        command->base.status = HCA_CMD_STAT_OK;
        return false;
    }
    return true;
}

/*
 * To register a region anew, Linux takes its entry, changes it in ICM, marks it
 * as the card's there, and gives this command. It must not fail.
 */
static void sync_tpt(HcaCx3Command *command)
{
    const HcaCx3Setup *setup = hca_cx3_setup(command->base.host);

    for (uint32_t word = 0; word < G_N_ELEMENTS(setup->released_keys); word++) {
        for (uint64_t bits = setup->released_keys[word]; bits;
             bits &= bits - 1) {
            /* Failures cost time, and no budget bounds their number. */
            if (!take_back(command,
                           word * 64 + (uint32_t)__builtin_ctzll(bits))) {
                return;
            }
        }
    }
}

const HcaCx3CommandType hca_cx3_key_commands[] = {
    { CX3_RUNS(SW2HW_MPT, sw2hw_mpt), .input = ENTRY_SIZE,
      .names_owner = true },
    { CX3_RUNS(HW2SW_MPT, hw2sw_mpt), .destroys = true, .output = ENTRY_SIZE,
      .variants_without_output = 1 << WITHOUT_OUTPUT },
    { CX3_RUNS(QUERY_MPT, query_mpt), .output = ENTRY_SIZE },
    { CX3_RUNS(SYNC_TPT, sync_tpt) },
    { 0 },
};
