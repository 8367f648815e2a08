/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "operation.h"

#include "../common/util.h"

enum {
    RC = BIT(TRANSPORT_RC),
    RELIABLE = RC | BIT(TRANSPORT_XRC),
    CONNECTED = RELIABLE | BIT(TRANSPORT_UC),
    EVERY = CONNECTED | BIT(TRANSPORT_UD),
};

#define ROW(name_, transports_, opcode_, effect_)                             \
    .name = (name_), .transports = (transports_), .opcode = IBV_WR_##opcode_, \
    .effect = EFFECT_##effect_

const Operation operations[OP_COUNT] = {
    [OP_SEND] = { ROW("send", EVERY, SEND, SEND) },
    [OP_SEND_IMM] = { ROW("send-imm", EVERY, SEND_WITH_IMM, SEND),
                      .receive_flags = IBV_WC_WITH_IMM },
    [OP_WRITE] = { ROW("write", CONNECTED, RDMA_WRITE, WRITE) },
    [OP_WRITE_IMM] = { ROW("write-imm", CONNECTED, RDMA_WRITE_WITH_IMM, WRITE),
                       .receive_flags = IBV_WC_WITH_IMM },
    [OP_READ] = { ROW("read", RELIABLE, RDMA_READ, READ) },
    [OP_CMP_SWAP] = { ROW("cmp-swap", RELIABLE, ATOMIC_CMP_AND_SWP, ATOMIC),
                      .one_word = true },
    [OP_FETCH_ADD] = { ROW("fetch-add", RELIABLE, ATOMIC_FETCH_AND_ADD, ATOMIC),
                       .one_word = true },
    /* Writes back what the read before it fetches: only a fence makes it so. */
    [OP_FENCE] = { ROW("fence", RELIABLE, RDMA_WRITE, WRITE),
                   .prelude = &operations[OP_READ] },
    [OP_MW1_WRITE] = { ROW("mw1-write", RC | BIT(TRANSPORT_UC), RDMA_WRITE,
                           WRITE),
                       .window = IBV_MW_TYPE_1, .optional = true },
    [OP_MW1_READ] = { ROW("mw1-read", RC, RDMA_READ, READ),
                      .window = IBV_MW_TYPE_1, .optional = true },
    [OP_MW2_WRITE] = { ROW("mw2-write", RC | BIT(TRANSPORT_UC), RDMA_WRITE,
                           WRITE),
                       .window = IBV_MW_TYPE_2, .optional = true },
    [OP_MW2_READ] = { ROW("mw2-read", RC, RDMA_READ, READ),
                      .window = IBV_MW_TYPE_2, .optional = true },
    [OP_SEND_INV] = { ROW("send-inv", RC, SEND_WITH_INV, SEND),
                      .prelude = &operations[OP_MW2_WRITE],
                      .receive_flags = IBV_WC_WITH_INV, .optional = true },
    [OP_ATOMIC_WRITE] = { ROW("atomic-write", RC, ATOMIC_WRITE, WRITE),
                          .one_word = true, .optional = true,
                          .needs_wr_interface = true },
    [OP_FLUSH] = { ROW("flush", RC, FLUSH, NONE),
                   .prelude = &operations[OP_WRITE], .optional = true,
                   .needs_wr_interface = true },
};

#define OPCODE(opcode, completion, flag) \
    [IBV_WR_##opcode] = { IBV_WC_##completion, IBV_QP_EX_WITH_##flag }

static const struct {
    enum ibv_wc_opcode completion;
    uint64_t send_flag;
} opcodes[] = {
    OPCODE(SEND, SEND, SEND),
    OPCODE(SEND_WITH_IMM, SEND, SEND_WITH_IMM),
    OPCODE(SEND_WITH_INV, SEND, SEND_WITH_INV),
    OPCODE(RDMA_WRITE, RDMA_WRITE, RDMA_WRITE),
    OPCODE(RDMA_WRITE_WITH_IMM, RDMA_WRITE, RDMA_WRITE_WITH_IMM),
    OPCODE(RDMA_READ, RDMA_READ, RDMA_READ),
    OPCODE(ATOMIC_CMP_AND_SWP, COMP_SWAP, ATOMIC_CMP_AND_SWP),
    OPCODE(ATOMIC_FETCH_AND_ADD, FETCH_ADD, ATOMIC_FETCH_AND_ADD),
    OPCODE(ATOMIC_WRITE, ATOMIC_WRITE, ATOMIC_WRITE),
    OPCODE(FLUSH, FLUSH, FLUSH),
};

bool operation_takes_receive(const Operation *op)
{
    return op->effect == EFFECT_SEND || op->receive_flags;
}

bool operation_fills_local(const Operation *op)
{
    return op->effect == EFFECT_READ || op->effect == EFFECT_ATOMIC;
}

enum ibv_wc_opcode operation_completion(const Operation *op)
{
    return opcodes[op->opcode].completion;
}

uint64_t operations_send_flags(unsigned set)
{
    uint64_t flags = IBV_QP_EX_WITH_SEND;

    for (int id = 0; id < OP_COUNT; id++) {
        const Operation *op = set & BIT(id) ? &operations[id] : NULL;

        for (; op; op = op->prelude) {
            flags |= opcodes[op->opcode].send_flag;
            if (op->window) {
                flags |= IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV;
            }
        }
    }
    return flags;
}

unsigned operations_remote_access(unsigned set)
{
    unsigned access = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;

    if (set & (BIT(OP_CMP_SWAP) | BIT(OP_FETCH_ADD))) {
        access |= IBV_ACCESS_REMOTE_ATOMIC;
    }
    if (set & BIT(OP_FLUSH)) {
        access |= IBV_ACCESS_FLUSH_GLOBAL;
    }
    return access;
}
