/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kinds of message that the checker sends. A new one is a row here. */
#ifndef CHECKER_OPERATION_H
#define CHECKER_OPERATION_H

#include <infiniband/verbs.h>
#include <stdbool.h>

typedef enum Transport {
    TRANSPORT_RC,
    TRANSPORT_UC,
    TRANSPORT_UD,
    TRANSPORT_XRC,
} Transport;

typedef enum OperationId {
    OP_SEND,
    OP_SEND_IMM,
    OP_WRITE,
    OP_WRITE_IMM,
    OP_READ,
    OP_CMP_SWAP,
    OP_FETCH_ADD,
    OP_FENCE,
    OP_MW1_WRITE,
    OP_MW1_READ,
    OP_MW2_WRITE,
    OP_MW2_READ,
    OP_SEND_INV,
    OP_ATOMIC_WRITE,
    OP_FLUSH,
    OP_COUNT,
} OperationId;

/* What an operation does to memory. */
typedef enum Effect {
    EFFECT_SEND,
    EFFECT_WRITE,
    EFFECT_READ,
    EFFECT_ATOMIC,
    EFFECT_NONE,
} Effect;

typedef struct Operation {
    const char *name;
    /* Goes just before this one, with the same link, length and payload. */
    const struct Operation *prelude;
    unsigned transports; /* a bit for each Transport */
    enum ibv_wr_opcode opcode;
    Effect effect;
    enum ibv_mw_type window; /* 0: through the region's own key */
    unsigned receive_flags;  /* in the responder's completion */
    bool one_word;           /* acts on eight aligned bytes */
    bool optional;           /* not in the basic set */
    bool needs_wr_interface;
} Operation;

extern const Operation operations[OP_COUNT];

bool operation_takes_receive(const Operation *op);
bool operation_fills_local(const Operation *op);
enum ibv_wc_opcode operation_completion(const Operation *op);

/* The send_ops_flags that a QP needs for a set of OperationId bits. */
uint64_t operations_send_flags(unsigned set);

/* The access rights that a QP and a region need for such a set. */
unsigned operations_remote_access(unsigned set);

#endif
