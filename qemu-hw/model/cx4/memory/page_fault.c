/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The events and commands of on-demand paging. In both schemes a fault names a
 * key and a range, so the driver never has to find and parse a request.
 */
#include "model/cx4/memory/page_fault.h"

#include "memory/on_demand.h"
#include "model/cx4/queue/qp.h"
#include "transport/ib/qp.h"

#define TOKEN_BITS 24
#define TOKEN_MASK ((1U << TOKEN_BITS) - 1)
/* The most that one fault asks for, so that it does not hold up the others. */
#define MAX_RANGE (4U << 20)
/* It is never allocated, so an entry that has it is absent. */
#define NULL_KEY 0xff

/* In an EQE. */
enum {
    SUBTYPE = CX4_FIELD(0x018, 8),
    /* In the older scheme */
    RDMA_KEY = CX4_FIELD(0x120, 32),
    RDMA_LENGTH = CX4_FIELD(0x160, 32),
    RDMA_ADDRESS = CX4_FIELD(0x180, 64),
    RDMA_TYPE = CX4_FIELD(0x1c0, 8),
    RDMA_TOKEN = CX4_FIELD(0x1c8, 24),
    /* In the newer one */
    IS_LAST = CX4_FIELD(0x100, 1),
    FOLLOWING_PAGES = CX4_FIELD(0x110, 16),
    TOKEN_HIGH = CX4_FIELD(0x130, 16),
    TOKEN_LOW = CX4_FIELD(0x140, 32),
    NEEDED_PAGES = CX4_FIELD(0x160, 20),
    KEY = CX4_FIELD(0x180, 32),
    ADDRESS = CX4_FIELD(0x1a0, 64),
};

enum {
    SUBTYPE_RDMA = 1,
    SUBTYPE_MEMORY = 2,
    TYPE_REQUESTER = 1 << 0,
    TYPE_WRITE = 1 << 1,
    TYPE_RDMA = 1 << 2,
};

/* In PAGE_FAULT_RESUME. Only the newer scheme's token has the QP's number. */
enum {
    FAILED = CX4_FIELD(0x40, 1),
    RESUMED = CX4_FIELD(0x40, 64),
};

typedef struct Paused {
    HcaQp *qp; /* NULL if no fault has that token */
    HcaSide side;
} Paused;

static HcaEq *find_eq(HcaHost *host)
{
    for (unsigned number = 1; number <= HCA_MAX_EQS; number++) {
        HcaEq *eq = hca_eq_find(host, number);

        if (eq && eq->selection >> CX4_EVENT_PAGE_FAULT & 1) {
            return eq;
        }
    }
    return NULL;
}

/* A token is unique in its function, as a DC target has many responders. */
bool hca_cx4_page_fault(HcaQp *qp, unsigned side)
{
    HcaHost *host = hca_host_of(&qp->object);
    uint32_t *last = &hca_cx4(host)->setup.last_fault_token;
    HcaEq *eq = find_eq(host);

    if (eq) {
        *last = *last % TOKEN_MASK + 1;
        qp->paging.faults[side].token = *last;
        hca_eq_raise(eq, &(HcaEvent){ .type = HCA_EQE_PAGE_FAULT,
                                      .object = qp->qpn,
                                      .data = *last });
    }
    return eq;
}

static Paused find_in_qp(HcaQp *qp, uint32_t token)
{
    Paused paused = { 0 };

    for (HcaSide side = 0; side < HCA_SIDES; side++) {
        if (hca_paging_is_paused(qp, side) &&
            qp->paging.faults[side].token == token) {
            return (Paused){ qp, side };
        }
    }
    for (GList *link = hca_qp_is_dc(qp) ? hca_ib_qp(qp)->dc.responders.head
                                        : NULL;
         link && !paused.qp; link = link->next) {
        paused = find_in_qp(link->data, token);
    }
    return paused;
}

static Paused find_by_number(HcaHost *host, uint32_t qpn, uint32_t token)
{
    HcaCx4Qp *qp = hca_cx4_find_qp(&host->function, qpn);

    return qp ? find_in_qp(&qp->base.core, token) : (Paused){ 0 };
}

static Paused find_in_function(HcaHost *host, uint32_t token)
{
    g_autoptr(GList) qps = hca_object_list(&host->function, HCA_KIND_QP);
    Paused paused = { 0 };

    for (GList *link = qps; link && !paused.qp; link = link->next) {
        paused = find_in_qp(link->data, token);
    }
    return paused;
}

/* It lies within the key. Its key is 0 if that has gone meanwhile. */
static HcaSge range_of(HcaFunction *function, const HcaPageMiss *miss)
{
    const HcaKey *key = hca_key_lookup(function, miss->key);
    uint64_t start, end;
    uint8_t log;

    if (!key || !key->on_demand) {
        return (HcaSge){ 0 };
    }
    log = hca_key_log_miss_size(key);
    start = MAX(miss->page << log, key->first_byte) - key->first_byte;
    end = ((miss->page + miss->pages) << log) - key->first_byte;
    start = MIN(start, key->length);
    end = CLAMP(end, start, key->length);
    return (HcaSge){
        .address = key->iova + start,
        .length = (uint32_t)MIN(end - start, MAX_RANGE),
        .key = miss->key,
    };
}

/* Only the first page must come, so that an error strikes where it lies. */
static void describe_memory_fault(const HcaEvent *event, const HcaSge *range,
                                  uint8_t *entry)
{
    uint64_t token = (uint64_t)event->object << TOKEN_BITS | event->data;
    uint32_t skipped = range->address % HCA_PAGE_SIZE;

    cx4_put(entry, SUBTYPE, SUBTYPE_MEMORY);
    cx4_put(entry, IS_LAST, 1);
    cx4_put(entry, TOKEN_HIGH, (uint32_t)(token >> 32));
    cx4_put(entry, TOKEN_LOW, (uint32_t)token);
    cx4_put(entry, KEY, range->key);
    cx4_put64(entry, ADDRESS, range->address - skipped);
    cx4_put(entry, NEEDED_PAGES, 1);
    cx4_put(entry, FOLLOWING_PAGES,
            (skipped + MAX(range->length, 1) - 1) / HCA_PAGE_SIZE);
}

void hca_cx4_describe_page_fault(HcaHost *host, const HcaEvent *event,
                                 uint8_t *entry)
{
    Paused paused = find_by_number(host, event->object, event->data);
    HcaPageMiss miss = { 0 };
    HcaSge range;

    /* Its QP may have been reset while the EQ was full. */
    if (paused.qp) {
        miss = paused.qp->paging.faults[paused.side].miss;
    }
    range = range_of(&host->function, &miss);
    if (hca_cx4(host)->setup.memory_faults) {
        describe_memory_fault(event, &range, entry);
        return;
    }
    cx4_put(entry, SUBTYPE, SUBTYPE_RDMA);
    cx4_put(entry, RDMA_TYPE,
            TYPE_RDMA | (miss.write ? TYPE_WRITE : 0) |
                (paused.side == HCA_REQUESTER ? TYPE_REQUESTER : 0));
    cx4_put(entry, RDMA_TOKEN, event->data);
    cx4_put(entry, RDMA_KEY, range.key);
    cx4_put64(entry, RDMA_ADDRESS, range.address);
    cx4_put(entry, RDMA_LENGTH, range.length);
}

/* A token that is stale is no error: the driver cannot know. */
static void page_fault_resume(HcaCommand *command)
{
    HcaHost *host = command->host;
    uint64_t resumed = cx4_get64(command->input, RESUMED);
    uint32_t token = resumed & TOKEN_MASK;
    Paused paused =
        hca_cx4(host)->setup.memory_faults
            ? find_by_number(host, resumed >> TOKEN_BITS & HCA_QPN_MASK, token)
            : find_in_function(host, token);

    if (paused.qp) {
        hca_paging_resume(paused.qp, token, cx4_get(command->input, FAILED));
    }
}

static void query_special_contexts(HcaCommand *command)
{
    cx4_put(command->output, CX4_FIELD(0x80, 32), NULL_KEY);
}

const HcaCx4Command hca_cx4_paging_commands[] = {
    { CX4_RUNS(PAGE_FAULT_RESUME, page_fault_resume), CX4_NEEDS(PAGING),
      .input = CX4_HEADER },
    { CX4_USER_RUNS(QUERY_SPECIAL_CONTEXTS, query_special_contexts),
      CX4_NEEDS(PAGING), .output = 0x14 },
    { 0 },
};
