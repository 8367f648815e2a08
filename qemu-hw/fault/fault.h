/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The faults that a user has asked for. Each place where one can happen
 * describes the occasion, and asks whether a fault of its kind strikes.
 * control/ makes faults from rules.
 */
#ifndef HCA_FAULT_FAULT_H
#define HCA_FAULT_FAULT_H

#include "function/function.h"

#define HCA_FAULT_ALWAYS 1000000000U /* a rate */
#define HCA_FAULT_UNLIMITED UINT64_MAX

typedef enum HcaFaultKind {
    HCA_FAULT_DROP,
    HCA_FAULT_DELAY,
    HCA_FAULT_DUPLICATE,
    HCA_FAULT_REORDER,
    HCA_FAULT_CORRUPT,
    HCA_FAULT_LINK_FAILING,
    HCA_FAULT_LINK_DOWN,
    HCA_FAULT_LINK_SLOW,
    HCA_FAULT_FAIL_WORK,
    HCA_FAULT_RNR,
    HCA_FAULT_OVERRUN_CQ,
    HCA_FAULT_EVENT,
    HCA_FAULT_FAIL_COMMAND,
    HCA_FAULT_DELAY_COMMAND,
    HCA_FAULT_HANG_COMMAND,
    HCA_FAULT_LOSE_INTERRUPT,
    HCA_FAULT_STALL_HEALTH,
    HCA_FAULT_FATAL,
    HCA_FAULT_CORRUPT_BLOCK,
    HCA_FAULT_PAUSE_STORM,
    HCA_FAULT_OVERHEAT,
    HCA_FAULT_PCIE_SLOW,
    HCA_FAULT_KINDS,
} HcaFaultKind;

/* The kinds that strike packets come first in the list above. */
#define HCA_PACKET_FAULTS ((2U << HCA_FAULT_LINK_FAILING) - 1)

typedef enum HcaTrait {
    HCA_TRAIT_PORT,
    HCA_TRAIT_FUNCTION, /* its index */
    HCA_TRAIT_QP,       /* its wire number */
    HCA_TRAIT_QP_TYPE,
    HCA_TRAIT_CQ,
    HCA_TRAIT_SRQ,
    HCA_TRAIT_OPCODE, /* an HcaPacketName, an HcaWorkOpcode or a command's */
    HCA_TRAIT_BTH_OPCODE,
    HCA_TRAIT_CLASS,
    HCA_TRAIT_ATTRIBUTE,
    HCA_TRAIT_PROTOCOL, /* an HcaProtocol */
    HCA_TRAIT_INBOUND,
    HCA_TRAIT_ON_CABLE, /* as opposed to the loopback */
    HCA_TRAIT_VECTOR,
    HCA_TRAIT_BLOCK, /* its place in an integrity region */
    HCA_TRAIT_LENGTH,
    HCA_TRAITS,
} HcaTrait;

/* What is known of an occasion, or what a fault demands of one. */
typedef struct HcaTraits {
    uint32_t present; /* bit N is HcaTrait N */
    uint32_t values[HCA_TRAITS];
} HcaTraits;

typedef enum HcaFaultState {
    HCA_FAULT_WAITING,
    HCA_FAULT_ACTIVE,
    HCA_FAULT_ENDED,
} HcaFaultState;

typedef struct HcaFaultType HcaFaultType;

typedef struct HcaFault {
    HcaFaultKind kind;
    HcaTraits selects; /* of lengths, the shortest */
    uint32_t longest;

    /* Which of the matching occasions it strikes */
    uint64_t first; /* from 1 */
    uint64_t every;
    uint32_t rate; /* of HCA_FAULT_ALWAYS */
    uint64_t seed;
    uint64_t most_hits;

    /* What it does then; the meaning is the kind's */
    uint32_t argument;
    int64_t time;
    double bit_error_rate;

    HcaFaultState state;
    uint64_t matches;
    uint64_t hits;

    /* The rest is control/'s. */
    const HcaFaultType *type;
    HcaAdapter *adapter;
    uint32_t id;
    char *rule;
    int64_t after;
    int64_t lasts; /* 0 for no end */
    HcaSoftTimer timer;
    HcaSoftTimer tick; /* for a kind that acts again and again */
    double errors_due; /* the part of an error that ticks have left over */
} HcaFault;

struct HcaFaults {
    GPtrArray *all;
    uint32_t last_id;
    uint32_t active_kinds; /* bit N is HcaFaultKind N */
};

HcaFaults *hca_faults_new(void);
void hca_faults_free(HcaFaults *faults);
void hca_fault_free(void *fault);
void hca_fault_set_state(HcaFault *fault, HcaFaultState state);

bool hca_fault_selects(const HcaFault *fault, const HcaTraits *occasion);
/* The active fault of that kind that came last, or NULL. */
const HcaFault *hca_fault_latest(const HcaAdapter *adapter, HcaFaultKind kind);
/* Counts the occasion. Returns the first fault that strikes, or NULL. */
const HcaFault *hca_fault_strike(HcaAdapter *adapter, HcaFaultKind kind,
                                 const HcaTraits *occasion);
/* The same. With `only_if_named`, it skips faults that do not name QPs. */
const HcaFault *hca_fault_strike_if(HcaAdapter *adapter, HcaFaultKind kind,
                                    const HcaTraits *occasion,
                                    bool only_if_named);
/* Whether it selects QPs by number or by type. */
bool hca_fault_names_qps(const HcaFault *fault);
/* Bits that follow from the seed, the number of matches and the purpose. */
uint64_t hca_fault_random(const HcaFault *fault, unsigned purpose);
void hca_fault_count_hit(HcaFault *fault);

/* For an occasion that has one trait beside its function. */
const HcaFault *hca_fault_strike_function(HcaFaultKind kind,
                                          const HcaFunction *function,
                                          HcaTrait trait, uint32_t value);

static inline bool hca_faults_active(const HcaAdapter *adapter, uint32_t kinds)
{
    return adapter->faults->active_kinds & kinds;
}

static inline void hca_trait_set(HcaTraits *traits, HcaTrait trait,
                                 uint32_t value)
{
    traits->present |= 1U << trait;
    traits->values[trait] = value;
}

static inline bool hca_has_trait(const HcaTraits *traits, HcaTrait trait)
{
    return traits->present & 1U << trait;
}

#endif
