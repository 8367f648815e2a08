/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The BTH opcode, taken apart. */
#ifndef HCA_WIRE_OPCODE_H
#define HCA_WIRE_OPCODE_H

#include <stdbool.h>
#include <stdint.h>

/* The opcode's top three bits. */
typedef enum HcaService {
    HCA_TRANSPORT_RC = 0,
    HCA_TRANSPORT_UC = 1,
    HCA_TRANSPORT_UD = 3,
    HCA_TRANSPORT_CNP = 4, /* RoCEv2's notice; only packet.h knows it */
    HCA_TRANSPORT_XRC = 5,
    HCA_TRANSPORT_DC = 6, /* among the opcodes that are left to makers */
} HcaService;

typedef enum HcaOperation {
    HCA_OP_SEND,
    HCA_OP_WRITE,
    HCA_OP_READ,
    HCA_OP_COMPARE_SWAP,
    HCA_OP_FETCH_ADD,
    HCA_OP_FLUSH,
    HCA_OP_ATOMIC_WRITE,
    HCA_OP_DISCONNECT,
    /* Responses come last. */
    HCA_OP_READ_RESPONSE,
    HCA_OP_ACK,
    HCA_OP_ATOMIC_ACK,
} HcaOperation;

/* What the last packet of a message carries beside its payload. */
typedef enum HcaTrailer {
    HCA_TRAILER_NONE,
    HCA_TRAILER_IMMEDIATE,
    HCA_TRAILER_INVALIDATE,
} HcaTrailer;

typedef struct HcaOpcode {
    HcaService transport;
    HcaOperation operation;
    HcaTrailer trailer; /* ignored unless `last` */
    bool first;
    bool last;
    bool masked; /* an atomic, whose payload has its masks and its size */
} HcaOpcode;

/* What follows the BTH, in wire order. */
enum {
    HCA_HAS_DETH = 1 << 0,
    HCA_HAS_XRCETH = 1 << 1,
    HCA_HAS_DCETH = 1 << 2,
    HCA_HAS_FETH = 1 << 3,
    HCA_HAS_RETH = 1 << 4,
    HCA_HAS_ATOMIC_ETH = 1 << 5,
    HCA_HAS_AETH = 1 << 6,
    HCA_HAS_ATOMIC_ACK_ETH = 1 << 7,
    HCA_HAS_TRAILER = 1 << 8,
    HCA_HAS_PAYLOAD = 1 << 9,
};

bool hca_opcode_decode(uint8_t byte, HcaOpcode *opcode);
/* The combination must exist. */
uint8_t hca_opcode_encode(const HcaOpcode *opcode);
/* The HCA_HAS_ bits of an opcode that decodes. */
unsigned hca_opcode_parts(uint8_t byte);

static inline bool hca_operation_is_response(HcaOperation operation)
{
    return operation >= HCA_OP_READ_RESPONSE;
}

/* Whether an ACK is not enough: the request needs a response of its own. */
static inline bool hca_operation_is_rd_atomic(HcaOperation operation)
{
    return operation >= HCA_OP_READ && operation <= HCA_OP_ATOMIC_WRITE;
}

static inline bool hca_operation_is_atomic(HcaOperation operation)
{
    return operation == HCA_OP_COMPARE_SWAP || operation == HCA_OP_FETCH_ADD;
}

#endif
