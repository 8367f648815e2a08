/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Parses and builds the FPDUs of DDP and RDMAP. */
#include "wire/iwarp.h"

#include "base/bytes.h"

#include <glib.h>
#include <isa-l/crc.h>
#include <string.h>

/* Offsets count from the FPDU's length field. */
enum {
    LENGTH_SIZE = 2,
    DDP_CONTROL = 2,
    RDMAP_CONTROL = 3,
    TAG = 4,
    TAGGED_OFFSET = 8,
    TAGGED_SIZE = 16,
    QUEUE = 8,
    MSN = 12,
    MESSAGE_OFFSET = 16,
    UNTAGGED_SIZE = 20,
    CRC_SIZE = 4,

    DDP_TAGGED = 0x80,
    DDP_LAST = 0x40,
    DDP_VERSION_MASK = 0x03,
    DDP_VERSION = 0x01,
    RDMAP_VERSION_MASK = 0xc0,
    RDMAP_VERSION = 0x40,
    RDMAP_OPCODE_MASK = 0x0f,

    TERMINATE_CONTROL_SIZE = 4,
    QUOTES_LENGTH = 0x8000,
    QUOTES_DDP = 0x4000,
    QUOTES_READ = 0x2000,
};

HcaDdpQueue hca_rdmap_queue(HcaRdmapOpcode opcode)
{
    switch (opcode) {
    case HCA_RDMAP_WRITE:
    case HCA_RDMAP_READ_RESPONSE:
        return HCA_DDP_QUEUES;
    case HCA_RDMAP_READ_REQUEST:
        return HCA_DDP_READS;
    case HCA_RDMAP_TERMINATE:
        return HCA_DDP_TERMINATES;
    default:
        return HCA_DDP_SENDS;
    }
}

unsigned hca_fpdu_header_size(HcaRdmapOpcode opcode)
{
    return hca_rdmap_queue(opcode) == HCA_DDP_QUEUES ? TAGGED_SIZE
                                                     : UNTAGGED_SIZE;
}

uint32_t hca_fpdu_capacity(HcaRdmapOpcode opcode, uint16_t mss)
{
    uint32_t room = mss - CRC_SIZE - hca_fpdu_header_size(opcode);

    /* So that no aligned word of a message is placed in two parts. */
    return room - room % sizeof(uint64_t);
}

static uint32_t unpadded_size(const uint8_t *bytes)
{
    return LENGTH_SIZE + hca_get16(bytes);
}

static uint32_t padded_size(const uint8_t *bytes)
{
    return (unpadded_size(bytes) + 3) & ~3U;
}

/* In the order in which it lies on the wire. */
static uint32_t crc_of(const uint8_t *bytes)
{
    return GUINT32_TO_LE(
        ~crc32_iscsi((uint8_t *)bytes, (int)padded_size(bytes), UINT32_MAX));
}

uint32_t hca_fpdu_measure(const uint8_t *bytes, uint32_t length)
{
    return length >= LENGTH_SIZE && length >= padded_size(bytes) + CRC_SIZE
               ? padded_size(bytes) + CRC_SIZE
               : 0;
}

/* What the FPDU says of itself. It has at least one word and its CRC. */
static unsigned stated_header_size(const uint8_t *bytes)
{
    return bytes[DDP_CONTROL] & DDP_TAGGED ? TAGGED_SIZE : UNTAGGED_SIZE;
}

HcaTermination hca_fpdu_parse(HcaFpdu *fpdu, const uint8_t *bytes)
{
    uint32_t crc = crc_of(bytes);
    unsigned header = stated_header_size(bytes);
    bool tagged = header == TAGGED_SIZE;
    uint32_t queue;

    if (memcmp(&crc, bytes + padded_size(bytes), CRC_SIZE) != 0) {
        return HCA_TERM_MPA_CRC;
    }
    if (unpadded_size(bytes) < header) {
        return HCA_TERM_DDP_CATASTROPHIC;
    }
    if ((bytes[DDP_CONTROL] & DDP_VERSION_MASK) != DDP_VERSION) {
        return tagged ? HCA_TERM_DDP_TAGGED_VERSION
                      : HCA_TERM_DDP_UNTAGGED_VERSION;
    }
    queue = tagged ? HCA_DDP_QUEUES : hca_get32(bytes + QUEUE);
    if (!tagged && queue >= HCA_DDP_QUEUES) {
        return HCA_TERM_DDP_QUEUE;
    }
    if ((bytes[RDMAP_CONTROL] & RDMAP_VERSION_MASK) != RDMAP_VERSION) {
        return HCA_TERM_RDMAP_VERSION;
    }
    *fpdu = (HcaFpdu){
        .opcode = bytes[RDMAP_CONTROL] & RDMAP_OPCODE_MASK,
        .last = bytes[DDP_CONTROL] & DDP_LAST,
        .tag = hca_get32(bytes + TAG),
        .offset = tagged ? hca_get64(bytes + TAGGED_OFFSET)
                         : hca_get32(bytes + MESSAGE_OFFSET),
        .msn = tagged ? 0 : hca_get32(bytes + MSN),
        .payload = bytes + header,
        .length = unpadded_size(bytes) - header,
    };
    return fpdu->opcode < HCA_RDMAP_OPCODES &&
                   hca_rdmap_queue(fpdu->opcode) == queue
               ? HCA_TERM_NONE
               : HCA_TERM_RDMAP_OPCODE;
}

uint16_t hca_fpdu_seal(const HcaFpdu *fpdu, uint8_t *bytes)
{
    HcaDdpQueue queue = hca_rdmap_queue(fpdu->opcode);
    uint32_t end = hca_fpdu_header_size(fpdu->opcode) + fpdu->length;
    uint32_t crc;

    hca_put16(bytes, (uint16_t)(end - LENGTH_SIZE));
    bytes[DDP_CONTROL] = DDP_VERSION | (fpdu->last ? DDP_LAST : 0);
    bytes[RDMAP_CONTROL] = RDMAP_VERSION | fpdu->opcode;
    hca_put32(bytes + TAG, fpdu->tag);
    if (queue == HCA_DDP_QUEUES) {
        bytes[DDP_CONTROL] |= DDP_TAGGED;
        hca_put64(bytes + TAGGED_OFFSET, fpdu->offset);
    } else {
        hca_put32(bytes + QUEUE, queue);
        hca_put32(bytes + MSN, fpdu->msn);
        hca_put32(bytes + MESSAGE_OFFSET, (uint32_t)fpdu->offset);
    }
    memset(bytes + end, 0, padded_size(bytes) - end);
    crc = crc_of(bytes);
    memcpy(bytes + padded_size(bytes), &crc, CRC_SIZE);
    return (uint16_t)(padded_size(bytes) + CRC_SIZE);
}

uint16_t hca_fpdu_terminate(HcaTermination cause, const uint8_t *offender,
                            uint8_t bytes[HCA_MAX_TERMINATE])
{
    uint8_t *control = bytes + UNTAGGED_SIZE;
    unsigned quoted = 0;
    uint16_t quotes = 0;

    if (offender && cause != HCA_TERM_MPA_CRC &&
        unpadded_size(offender) >= stated_header_size(offender)) {
        quoted = stated_header_size(offender);
        quotes = QUOTES_LENGTH | QUOTES_DDP;
        if (quoted == UNTAGGED_SIZE &&
            (offender[RDMAP_CONTROL] & RDMAP_OPCODE_MASK) ==
                HCA_RDMAP_READ_REQUEST &&
            unpadded_size(offender) >= quoted + HCA_READ_REQUEST_SIZE) {
            quoted += HCA_READ_REQUEST_SIZE;
            quotes |= QUOTES_READ;
        }
        memcpy(control + TERMINATE_CONTROL_SIZE, offender, quoted);
    }
    hca_put16(control, cause);
    hca_put16(control + 2, quotes);
    return hca_fpdu_seal(
        &(HcaFpdu){ .opcode = HCA_RDMAP_TERMINATE,
                    .last = true,
                    .msn = 1,
                    .length = TERMINATE_CONTROL_SIZE + quoted },
        bytes);
}

bool hca_terminate_blames_read(const HcaFpdu *terminate)
{
    return terminate->length >= TERMINATE_CONTROL_SIZE &&
           hca_get16(terminate->payload + 2) & QUOTES_READ;
}

void hca_read_request_parse(HcaReadRequest *request, const uint8_t *payload)
{
    *request = (HcaReadRequest){
        .sink_tag = hca_get32(payload),
        .sink_offset = hca_get64(payload + 4),
        .length = hca_get32(payload + 12),
        .source_tag = hca_get32(payload + 16),
        .source_offset = hca_get64(payload + 20),
    };
}

void hca_read_request_build(const HcaReadRequest *request, uint8_t *payload)
{
    hca_put32(payload, request->sink_tag);
    hca_put64(payload + 4, request->sink_offset);
    hca_put32(payload + 12, request->length);
    hca_put32(payload + 16, request->source_tag);
    hca_put64(payload + 20, request->source_offset);
}

const char *hca_termination_name(uint16_t cause)
{
    static const struct {
        HcaTermination cause;
        const char *name;
    } names[] = {
        { HCA_TERM_LOCAL, "a local error" },
        { HCA_TERM_RDMAP_INVALID_TAG, "RDMAP: invalid tag" },
        { HCA_TERM_RDMAP_BOUNDS, "RDMAP: out of bounds" },
        { HCA_TERM_RDMAP_RIGHTS, "RDMAP: access rights" },
        { HCA_TERM_RDMAP_FOREIGN_TAG, "RDMAP: another stream's tag" },
        { HCA_TERM_RDMAP_WRAP, "RDMAP: the offset wraps" },
        { HCA_TERM_RDMAP_CANNOT_INVALIDATE, "RDMAP: cannot invalidate" },
        { HCA_TERM_RDMAP_VERSION, "RDMAP: wrong version" },
        { HCA_TERM_RDMAP_OPCODE, "RDMAP: unexpected opcode" },
        { HCA_TERM_RDMAP_MALFORMED, "RDMAP: malformed message" },
        { HCA_TERM_DDP_CATASTROPHIC, "DDP: malformed segment" },
        { HCA_TERM_DDP_INVALID_TAG, "DDP: invalid tag" },
        { HCA_TERM_DDP_BOUNDS, "DDP: out of bounds" },
        { HCA_TERM_DDP_FOREIGN_TAG, "DDP: another stream's tag" },
        { HCA_TERM_DDP_WRAP, "DDP: the offset wraps" },
        { HCA_TERM_DDP_TAGGED_VERSION, "DDP: wrong version" },
        { HCA_TERM_DDP_QUEUE, "DDP: invalid queue" },
        { HCA_TERM_DDP_NO_BUFFER, "DDP: no receive, or too many reads" },
        { HCA_TERM_DDP_SEQUENCE, "DDP: wrong sequence number" },
        { HCA_TERM_DDP_OFFSET, "DDP: wrong message offset" },
        { HCA_TERM_DDP_TOO_LONG, "DDP: too long for the receive" },
        { HCA_TERM_DDP_UNTAGGED_VERSION, "DDP: wrong version" },
        { HCA_TERM_MPA_CRC, "MPA: bad CRC" },
        { HCA_TERM_MPA_INSUFFICIENT_IRD, "MPA: too many reads asked for" },
        { HCA_TERM_MPA_NO_READY_MESSAGE, "MPA: no matching ready message" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (names[i].cause == cause) {
            return names[i].name;
        }
    }
    return "another error";
}
