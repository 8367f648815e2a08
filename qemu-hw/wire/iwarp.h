/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What an open iWARP stream carries: FPDUs (RFC 5044) with the headers of DDP
 * (RFC 5041) and RDMAP (RFC 5040). They always have CRCs, and never markers.
 */
#ifndef HCA_WIRE_IWARP_H
#define HCA_WIRE_IWARP_H

#include <stdbool.h>
#include <stdint.h>

typedef enum HcaRdmapOpcode {
    HCA_RDMAP_WRITE,
    HCA_RDMAP_READ_REQUEST,
    HCA_RDMAP_READ_RESPONSE,
    HCA_RDMAP_SEND,
    HCA_RDMAP_SEND_INVALIDATE,
    HCA_RDMAP_SEND_SOLICITED,
    HCA_RDMAP_SEND_SOLICITED_INVALIDATE,
    HCA_RDMAP_TERMINATE,
    HCA_RDMAP_OPCODES,
} HcaRdmapOpcode;

typedef enum HcaDdpQueue {
    HCA_DDP_SENDS,
    HCA_DDP_READS,
    HCA_DDP_TERMINATES,
    HCA_DDP_QUEUES,
} HcaDdpQueue;

/* A TERMINATE's layer, error type and code, as its first 16 bits have them. */
typedef enum HcaTermination {
    HCA_TERM_LOCAL = 0x0000,
    HCA_TERM_RDMAP_INVALID_TAG = 0x0100,
    HCA_TERM_RDMAP_BOUNDS = 0x0101,
    HCA_TERM_RDMAP_RIGHTS = 0x0102,
    HCA_TERM_RDMAP_FOREIGN_TAG = 0x0103,
    HCA_TERM_RDMAP_WRAP = 0x0104,
    HCA_TERM_RDMAP_CANNOT_INVALIDATE = 0x0109,
    HCA_TERM_RDMAP_VERSION = 0x0205,
    HCA_TERM_RDMAP_OPCODE = 0x0206,
    HCA_TERM_RDMAP_MALFORMED = 0x0207,
    HCA_TERM_DDP_CATASTROPHIC = 0x1000,
    HCA_TERM_DDP_INVALID_TAG = 0x1100,
    HCA_TERM_DDP_BOUNDS = 0x1101,
    HCA_TERM_DDP_FOREIGN_TAG = 0x1102,
    HCA_TERM_DDP_WRAP = 0x1103,
    HCA_TERM_DDP_TAGGED_VERSION = 0x1104,
    HCA_TERM_DDP_QUEUE = 0x1201,
    HCA_TERM_DDP_NO_BUFFER = 0x1202,
    HCA_TERM_DDP_SEQUENCE = 0x1203,
    HCA_TERM_DDP_OFFSET = 0x1204,
    HCA_TERM_DDP_TOO_LONG = 0x1205,
    HCA_TERM_DDP_UNTAGGED_VERSION = 0x1206,
    HCA_TERM_MPA_CRC = 0x2002,
    HCA_TERM_MPA_INSUFFICIENT_IRD = 0x2006,
    HCA_TERM_MPA_NO_READY_MESSAGE = 0x2007,
    HCA_TERM_NONE = 0xffff,
} HcaTermination;

typedef struct HcaFpdu {
    HcaRdmapOpcode opcode;
    bool last;
    uint32_t tag;    /* of a tagged buffer, or to invalidate */
    uint64_t offset; /* in the tagged buffer, or in the untagged message */
    uint32_t msn;    /* untagged only */
    const uint8_t *payload;
    uint32_t length;
} HcaFpdu;

/* The payload of a read request. */
#define HCA_READ_REQUEST_SIZE 28
typedef struct HcaReadRequest {
    uint32_t sink_tag;
    uint32_t source_tag;
    uint32_t length;
    uint64_t sink_offset;
    uint64_t source_offset;
} HcaReadRequest;

#define HCA_MAX_TERMINATE 76 /* as an FPDU */

/* The length of the FPDU that the bytes begin with, or 0 if they are fewer. */
uint32_t hca_fpdu_measure(const uint8_t *bytes, uint32_t length);
/* It must be whole. Returns HCA_TERM_NONE, or what is wrong with it. */
HcaTermination hca_fpdu_parse(HcaFpdu *fpdu, const uint8_t *bytes);
/* Where the payload goes in an FPDU. */
unsigned hca_fpdu_header_size(HcaRdmapOpcode opcode);
/* The most payload with which an FPDU fits into a segment. */
uint32_t hca_fpdu_capacity(HcaRdmapOpcode opcode, uint16_t mss);
/* Surrounds the payload that is in place. Returns the FPDU's length. */
uint16_t hca_fpdu_seal(const HcaFpdu *fpdu, uint8_t *bytes);
/* Quotes the headers of `offender`, a whole FPDU, unless that is NULL. */
uint16_t hca_fpdu_terminate(HcaTermination cause, const uint8_t *offender,
                            uint8_t bytes[HCA_MAX_TERMINATE]);
bool hca_terminate_blames_read(const HcaFpdu *terminate);

void hca_read_request_parse(HcaReadRequest *request, const uint8_t *payload);
void hca_read_request_build(const HcaReadRequest *request, uint8_t *payload);

/* HCA_DDP_QUEUES for a tagged message. */
HcaDdpQueue hca_rdmap_queue(HcaRdmapOpcode opcode);

const char *hca_termination_name(uint16_t cause);

static inline bool hca_termination_is_about_access(uint16_t cause)
{
    return cause >> 8 == HCA_TERM_RDMAP_INVALID_TAG >> 8 ||
           (cause >= HCA_TERM_DDP_INVALID_TAG && cause <= HCA_TERM_DDP_WRAP);
}

#endif
