/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Walks the driver's page tables, and serves the commands for page faults. */
#include "model/native/memory/paging.h"

#include "queue/qp.h"
#include "model/common/host.h"
#include "model/native/shared/command.h"
#include "transport/ib/datagram.h"

#include <hca/paging.h>
#include <string.h>

HCA_SAME(HCA_FAULT_REQUESTER, HCA_REQUESTER);
HCA_SAME(HCA_FAULT_RESPONDER, HCA_RESPONDER);
HCA_SAME(HCA_PAGE_WRITABLE, HCA_PAGE_ENTRY_WRITABLE);
HCA_SAME(HCA_HELD_PER_QP, HCA_MAX_HELD_OF_QP);
HCA_SAME(HCA_HELD_PER_FUNCTION, HCA_MAX_HELD_OF_FUNCTION);

/* The bits of a page number that lie below those which index the root. */
static unsigned root_shift(const HcaKey *region)
{
    uint64_t last =
        (region->first_byte + region->length - 1) >> region->log_page_size;
    unsigned shift = 0;

    while (last >> shift >= HCA_TABLE_ENTRIES) {
        shift += HCA_LOG_TABLE_ENTRIES;
    }
    return shift;
}

/* `table` is the entry that names it. An absent one has only absent entries. */
static bool read_table(HcaHost *host, uint64_t table, uint64_t number,
                       uint32_t count, uint64_t *entries)
{
    uint64_t address = (table & ~(uint64_t)(HCA_PAGE_SIZE - 1)) +
                       number % HCA_TABLE_ENTRIES * sizeof(*entries);

    if (!(table & HCA_PAGE_PRESENT)) {
        memset(entries, 0, count * sizeof(*entries));
        return true;
    }
    if (!hca_host_read(host, address, entries, count * sizeof(*entries))) {
        return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        entries[i] = hca_le64(entries[i]);
    }
    return true;
}

bool hca_native_translate(const HcaKey *region, uint64_t first, uint32_t count,
                          uint64_t *entries)
{
    HcaHost *host = hca_host_of(&region->object);

    while (count) {
        uint32_t run =
            (uint32_t)MIN(count, HCA_TABLE_ENTRIES - first % HCA_TABLE_ENTRIES);
        uint64_t table = region->pages[0];

        for (unsigned shift = root_shift(region); shift;
             shift -= HCA_LOG_TABLE_ENTRIES) {
            if (!read_table(host, table, first >> shift, 1, &table)) {
                return false;
            }
        }
        if (!read_table(host, table, first, run, entries)) {
            return false;
        }
        first += run;
        entries += run;
        count -= run;
    }
    return true;
}

bool hca_native_page_fault(HcaQp *qp, unsigned side)
{
    hca_raise_event(hca_host_of(&qp->object), HCA_EQE_PAGE_FAULT,
                    qp->object.handle, side);
    return true;
}

static HcaQp *find_qp(HcaCommand *command, __le32 handle)
{
    return hca_command_feature(command, HCA_FEATURE_PAGING)
               ? (HcaQp *)hca_command_object(command, HCA_KIND_QP, handle)
               : NULL;
}

static void query_page_fault(HcaCommand *command)
{
    const struct hca_query_page_fault *input = command->input;
    struct hca_page_fault *output = command->output;
    HcaQp *qp = find_qp(command, input->qp);
    uint32_t side = hca_le32(input->side);

    if (hca_command_check(command, side < HCA_SIDES,
                          HCA_CMD_STAT_BAD_PARAMETER) &&
        hca_paging_is_paused(qp, side)) {
        const HcaPageFault *fault = &qp->paging.faults[side];

        *output = (struct hca_page_fault){
            .token = hca_le32(fault->token),
            .key = hca_le32(fault->miss.key),
            .page = hca_le64(fault->miss.page),
            .pages = hca_le32(fault->miss.pages),
            .flags = hca_le32(fault->miss.write ? HCA_PAGE_FAULT_WRITE : 0),
        };
    }
}

static void resume_qp(HcaCommand *command)
{
    const struct hca_resume_qp *input = command->input;
    HcaQp *qp = find_qp(command, input->qp);
    uint32_t flags = hca_le32(input->flags);

    if (hca_command_reserved(command, !(flags & ~HCA_RESUME_FAILED))) {
        hca_paging_resume(qp, hca_le32(input->token),
                          flags & HCA_RESUME_FAILED);
    }
}

/*
 * A command runs between accesses, and no entry is kept from one access to the
 * next. So the command has nothing to do: its completion is the fence that the
 * driver needs.
 */
static void sync_tables(HcaCommand *command)
{
    hca_command_feature(command, HCA_FEATURE_PAGING);
}

const HcaCommandType hca_paging_commands[] = {
    {
        .opcode = HCA_CMD_QUERY_PAGE_FAULT,
        .run = query_page_fault,
        .input = sizeof(struct hca_query_page_fault),
        .output = sizeof(struct hca_page_fault),
    },
    {
        .opcode = HCA_CMD_RESUME_QP,
        .run = resume_qp,
        .input = sizeof(struct hca_resume_qp),
        .reserved = { HCA_FIELD(hca_resume_qp, reserved) },
    },
    { .opcode = HCA_CMD_SYNC_TABLES, .run = sync_tables },
    { 0 },
};
