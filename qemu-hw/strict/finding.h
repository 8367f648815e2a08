/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The bugs that strict mode has proved, each with its cause and its remedy. */
#ifndef HCA_STRICT_FINDING_H
#define HCA_STRICT_FINDING_H

#include "base/names.h"
#include "function/function.h"

#define HCA_MAX_FINDINGS 1024

/* Saved states hold these numbers, so a new kind goes at the end. */
typedef enum HcaFindingKind {
    HCA_FOUND_SOURCE_CHANGED,
    HCA_FOUND_DESTINATION_CHANGED,
    HCA_FOUND_KEY_DESTROYED,
    HCA_FOUND_AH_DESTROYED,
    HCA_FOUND_QUEUE_DESTROYED,
    HCA_FOUND_UNFENCED_READ,
    HCA_FOUND_CQ_OVERFLOW,
    HCA_FOUND_NOTHING_SIGNALED,
    HCA_FOUND_READ_LIMIT,
    HCA_FOUND_ZERO_LENGTH,
    HCA_FOUND_NOT_READY,
    HCA_FINDING_KINDS,
} HcaFindingKind;

typedef struct HcaFinding {
    HcaFindingKind kind;
    HcaWorkOpcode opcode; /* HCA_WORK_NOP if there is no request to name */
    uint64_t address;     /* of the request's memory; 0 if it has none */
    bool has_byte;
    uint32_t byte; /* the first one at fault, counted in the message */

    /* hca_strict_report() fills in the rest. */
    uint64_t id;
    int64_t time;
    uint8_t function;
    uint32_t qpn;
    uint64_t count; /* those of one kind on one QP share an entry */
    char *why;
} HcaFinding;

extern const HcaName hca_finding_names[];

const char *hca_finding_remedy(HcaFindingKind kind);
/* From names between commas or plus signs, to a bit for each kind. */
bool hca_finding_kinds_parse(const char *text, uint32_t *kinds, GError **error);
/* The other way, for the caller to free. */
char *hca_finding_kinds_text(uint32_t kinds);

/* Oldest first. */
const GQueue *hca_findings(const HcaAdapter *adapter);
/* Takes over an entry that is complete. */
void hca_findings_add(HcaAdapter *adapter, HcaFinding *finding);
void hca_findings_clear(HcaAdapter *adapter);

/* False while the mode is off, and for a kind that the user has turned off. */
bool hca_strict_looks_for(const HcaQp *qp, HcaFindingKind kind);
void hca_strict_report(const HcaQp *qp, const HcaFinding *finding,
                       const char *format, ...) G_GNUC_PRINTF(3, 4);

#endif
