/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Checked messages that belong to no thread. Whichever finds the last
 * completion of one sends the next from the same slot.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "../common/pattern.h"
#include "shared.h"

#define LINKS 4 /* the even ones receive through the SRQ */
#define MAX_LENGTH (12 * KIB)
#define SHORT_LENGTH 200
/* A link's own queue, or the SRQ, can take the messages of all slots. */
#define RECEIVES (LINKS * SLOTS)

typedef enum Kind {
    SEND,
    WRITE,
    READ_BACK, /* an unsignalled write, and a read of what it wrote */
    ADD,
    KINDS
} Kind;

static const char *const names[] = { "send", "write-imm", "read", "fetch-add" };

typedef struct Link {
    struct ibv_qp *requester;
    struct ibv_qp *responder;
} Link;

typedef struct Slot {
    _Alignas(uint64_t) uint8_t source[MAX_LENGTH];
    _Alignas(uint64_t) uint8_t remote[MAX_LENGTH];
    _Alignas(uint64_t) uint8_t result[MAX_LENGTH];
    unsigned number; /* of its message, and the key of the bytes */
    Kind kind;
    uint32_t length;
    const Link *link;
    atomic_bool sending;
    atomic_bool receiving;
    atomic_int completions; /* that are still to come */
} Slot;

typedef struct Receive {
    uint8_t data[MAX_LENGTH];
    atomic_bool posted;
} Receive;

typedef struct Memory {
    uint64_t sum;
    Slot slots[SLOTS];
    Receive receives[RECEIVES];
} Memory;

static Shared *shared;
static Link links[LINKS];
static Memory *memory;
static struct ibv_mr *region;
static unsigned total;
static atomic_uint begun;
static atomic_uint ended;
static atomic_uint counts[KINDS];
static atomic_bool *sums_seen;

static void post_receive(unsigned index)
{
    struct ibv_qp *qp = links[index % LINKS].responder;
    Receive *receive = &memory->receives[index];
    struct ibv_sge sge = { (uintptr_t)receive->data, MAX_LENGTH, region->lkey };
    struct ibv_recv_wr wr = { .wr_id = index, .sg_list = &sge, .num_sge = 1 };
    struct ibv_recv_wr *bad;

    receive->posted = true;
    MUST(qp->srq ? ibv_post_srq_recv(qp->srq, &wr, &bad)
                 : ibv_post_recv(qp, &wr, &bad));
}

static void post_message(Slot *slot)
{
    static const enum ibv_wr_opcode opcodes[] = {
        [SEND] = IBV_WR_SEND_WITH_IMM,
        [WRITE] = IBV_WR_RDMA_WRITE_WITH_IMM,
        [READ_BACK] = IBV_WR_RDMA_READ,
        [ADD] = IBV_WR_ATOMIC_FETCH_AND_ADD,
    };
    struct ibv_sge source = { (uintptr_t)slot->source, slot->length,
                              region->lkey };
    struct ibv_sge result = { (uintptr_t)slot->result, slot->length,
                              region->lkey };
    struct ibv_send_wr last = {
        .wr_id = slot - memory->slots,
        .sg_list = slot->kind < READ_BACK ? &source : &result,
        .num_sge = 1,
        .opcode = opcodes[slot->kind],
        .send_flags = IBV_SEND_SIGNALED,
        .imm_data = slot - memory->slots,
        .wr.rdma = { (uintptr_t)slot->remote, region->rkey },
    };
    struct ibv_send_wr first = {
        .next = &last,
        .sg_list = &source,
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_WRITE,
        .wr = last.wr,
    };
    struct ibv_send_wr *bad;

    if (slot->kind == ADD) {
        last.wr.atomic.remote_addr = (uintptr_t)&memory->sum;
        last.wr.atomic.compare_add = 1;
        last.wr.atomic.rkey = region->rkey;
    }
    MUST(ibv_post_send(slot->link->requester,
                       slot->kind == READ_BACK ? &first : &last, &bad));
}

static void send_next(Slot *slot)
{
    unsigned number = begun++;
    uint64_t state = number;

    if (number >= total) {
        return;
    }
    slot->number = number;
    slot->kind = random_below(&state, KINDS);
    slot->link = &links[random_below(&state, LINKS)];
    slot->length =
        1 + random_below(&state, number % 8 ? SHORT_LENGTH : MAX_LENGTH);
    if (slot->kind == ADD) {
        slot->length = sizeof(memory->sum);
    }
    pattern_fill(slot->source, slot->length, number, 0);
    slot->sending = true;
    slot->receiving = slot->kind < READ_BACK;
    slot->completions = 1 + slot->receiving;
    post_message(slot);
}

static void check_bytes(const Slot *slot, const uint8_t *data, uint32_t length)
{
    size_t right = pattern_match(data, slot->length, slot->number, 0);

    if (length != slot->length || right != length) {
        fail("message %u (%s) has %u of %u bytes, and %zu are right",
             slot->number, names[slot->kind], length, slot->length, right);
    }
}

/* Claims the one completion that the flag stands for. */
static void claim(atomic_bool *awaited, const struct ibv_wc *wc)
{
    if (!atomic_exchange(awaited, false)) {
        fail("request %lu of QP %u ended twice", wc->wr_id, wc->qp_num);
    }
}

static Slot *claim_slot(uint64_t index, const struct ibv_wc *wc, bool received)
{
    Slot *slot = &memory->slots[index % SLOTS];
    const Link *link = slot->link;

    claim(received ? &slot->receiving : &slot->sending, wc);
    if (index >= SLOTS ||
        wc->qp_num != (received ? link->responder : link->requester)->qp_num) {
        fail("QP %u has completed request %lu of another", wc->qp_num, index);
    }
    return slot;
}

static Slot *complete_receive(const struct ibv_wc *wc)
{
    Receive *receive = &memory->receives[wc->wr_id % RECEIVES];
    Slot *slot = claim_slot(wc->imm_data, wc, true);

    claim(&receive->posted, wc);
    check_bytes(slot, slot->kind == SEND ? receive->data : slot->remote,
                wc->byte_len);
    post_receive(wc->wr_id);
    return slot;
}

static Slot *complete_send(const struct ibv_wc *wc)
{
    Slot *slot = claim_slot(wc->wr_id, wc, false);
    uint64_t sum = *(uint64_t *)slot->result;

    if (slot->kind == READ_BACK) {
        check_bytes(slot, slot->result, wc->byte_len);
    } else if (slot->kind == ADD &&
               (sum >= total || atomic_exchange(&sums_seen[sum], true))) {
        fail("message %u has fetched %lu, which is not new", slot->number, sum);
    }
    return slot;
}

void messages_complete(const struct ibv_wc *wc, bool received)
{
    Slot *slot;

    if (wc->status != IBV_WC_SUCCESS) {
        fail("QP %u: %s", wc->qp_num, ibv_wc_status_str(wc->status));
    }
    if (wc->wr_id == PASSER_BY) {
        return;
    }
    slot = received ? complete_receive(wc) : complete_send(wc);
    if (--slot->completions) {
        return;
    }
    counts[slot->kind]++;
    if (++ended == total) {
        shared->done = true;
    }
    send_next(slot);
}

void messages_start(Shared *common, unsigned count)
{
    shared = common;
    total = count;
    sums_seen = NEED(calloc(count, sizeof(*sums_seen)));
    memory = (Memory *)map_pages(sizeof(*memory), MAP_PRIVATE);
    region = NEED(ibv_reg_mr(shared->adapter.pd, memory, sizeof(*memory),
                             IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS));
    for (Link *link = links; link < links + LINKS; link++) {
        link->requester = create_qp(shared, NULL);
        link->responder =
            create_qp(shared, (link - links) % 2 ? NULL : shared->srq);
        connect_qp(shared, link->requester, link->responder);
        connect_qp(shared, link->responder, link->requester);
    }
    for (unsigned i = 0; i < RECEIVES; i++) {
        post_receive(i);
    }
    for (unsigned i = 0; i < SLOTS; i++) {
        send_next(&memory->slots[i]);
    }
}

void messages_finish(void)
{
    if (memory->sum != counts[ADD]) {
        fail("%u additions have made %lu", counts[ADD], memory->sum);
    }
    printf("ok:");
    for (Kind kind = 0; kind < KINDS; kind++) {
        printf(" %s=%u", names[kind], counts[kind]);
    }
}
