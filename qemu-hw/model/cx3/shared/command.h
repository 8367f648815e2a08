/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A command from the HCR, the rows that describe commands, and their objects.
 */
#ifndef HCA_CX3_COMMAND_H
#define HCA_CX3_COMMAND_H

#include "model/common/command.h"
#include "model/cx3/shared/opcodes.h"
#include "model/cx3/shared/state.h"

typedef struct HcaCx3Command {
    HcaCommand base;    /* its host is the PF, or the owner of its object */
    uint64_t parameter; /* a value, or the input's address */
    uint32_t modifier;
    uint8_t variant; /* the opcode's modifier */
    uint64_t result; /* a value, or the output's address */
    uint8_t status;  /* the card's own, where the shared ones have no match */
    uint8_t input[CX3_MAILBOX];
    uint8_t output[CX3_MAILBOX]; /* zeroed */
} HcaCx3Command;

enum {
    CX3_BAD_QP_STATE = 0x10,
    CX3_REGION_IS_BOUND = 0x21,
    CX3_BAD_MAD = 0x30,
};

/* A table of these ends with a row that has no handler. */
typedef struct HcaCx3CommandType {
    uint16_t opcode;
    void (*run)(HcaCx3Command *command);
    unsigned states; /* as for hca_command_in_states() */
    /* The bytes of each mailbox that it uses.  */
    uint16_t input;
    uint16_t output;
    uint16_t variants_without_output; /* bit N is variant N */
    bool names_owner;                 /* in the low byte of its parameter */
    /* Linux takes its failure for one of the whole card. */
    bool destroys;
} HcaCx3CommandType;

#define CX3_RUNS(name, handler) .opcode = CX3_##name, .run = (handler)
#define CX3_ONCE_ENABLED (HCA_IN_ENABLED | HCA_IN_RUNNING)
#define CX3_ANY_STATE (HCA_IN_DISABLED | CX3_ONCE_ENABLED)

extern const HcaName hca_cx3_command_names[];
extern const HcaCx3CommandType hca_cx3_capability_commands[];
extern const HcaCx3CommandType hca_cx3_lifecycle_commands[];
extern const HcaCx3CommandType hca_cx3_icm_commands[];
extern const HcaCx3CommandType hca_cx3_key_commands[];
extern const HcaCx3CommandType hca_cx3_eq_commands[];
extern const HcaCx3CommandType hca_cx3_cq_commands[];
extern const HcaCx3CommandType hca_cx3_srq_commands[];
extern const HcaCx3CommandType hca_cx3_qp_commands[];
extern const HcaCx3CommandType hca_cx3_port_commands[];
extern const HcaCx3CommandType hca_cx3_group_commands[];
extern const HcaCx3CommandType hca_cx3_counter_commands[];
extern const HcaCx3CommandType hca_cx3_ethernet_commands[];
extern const HcaCx3CommandType hca_cx3_filter_commands[];
extern const HcaCx3CommandType hca_cx3_rule_commands[];
extern const HcaCx3CommandType hca_cx3_channel_commands[];

/* Each of these returns whether the command is still without a failure. */
bool hca_cx3_valid(HcaCx3Command *command, bool condition);
bool hca_cx3_check(HcaCx3Command *command, bool condition, uint8_t own_status);
/* Makes the function with that index the command's host, and starts it. */
bool hca_cx3_act_for(HcaCx3Command *command, unsigned index);
/* Has the next object of that kind get the number, if no function has it. */
bool hca_cx3_claim_number(HcaCx3Command *command, HcaKind kind,
                          uint32_t number);

/* Among all functions. NULL if there is none. */
HcaObject *hca_cx3_find(const HcaHost *host, HcaKind kind, uint32_t number);
/* The one that the modifier names, or NULL on failure. */
HcaObject *hca_cx3_command_object(HcaCx3Command *command, HcaKind kind);
/*
 * Whether a VF has lost its objects, and the PF's driver has yet to destroy
 * them. It takes a failure of that for one of the whole card.
 */
bool hca_cx3_has_lost_objects(const HcaHost *host);
/* As hca_cx3_command_object(), but one that was lost is no failure. */
HcaObject *hca_cx3_object_to_destroy(HcaCx3Command *command, HcaKind kind);
/* NULL on failure. */
HcaPort *hca_cx3_command_port(HcaCx3Command *command, unsigned number);

/* PDs and XRC domains have no commands: each exists while it has users. */
HcaObject *hca_cx3_domain(HcaCx3Command *command, HcaKind kind,
                          uint32_t number);
/* Accepts NULL. */
void hca_cx3_drop_domain(HcaObject *domain);

static inline bool hca_cx3_ok(const HcaCx3Command *command)
{
    return hca_command_ok(&command->base);
}

static inline uint32_t hca_cx3_number(const HcaCx3Command *command)
{
    return command->modifier & HCA_HANDLE_MASK;
}

#endif
