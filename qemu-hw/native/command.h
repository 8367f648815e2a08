/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A command that has been copied from the guest, and what its handlers share.
 */
#ifndef HCA_NATIVE_COMMAND_H
#define HCA_NATIVE_COMMAND_H

#include "core/function.h"
#include "native/layout.h"
#include "native/rules.h"

#include <hca/command_queue.h>
#include <hca/commands.h>
#include <hca/registers.h>

/* The first failure stands, so a handler may make several checks in a row. */
typedef struct HcaCommand {
    HcaNative *native;
    uint16_t opcode;
    const void *input;
    uint32_t input_length;
    void *output; /* zeroed */
    uint32_t output_length;
    enum hca_status status;
    uint64_t shortfall; /* bytes of firmware pages that would let it succeed */
} HcaCommand;

typedef struct HcaField {
    uint16_t offset;
    uint16_t size;
} HcaField;

#define HCA_FIELD(type, member) \
    { offsetof(struct type, member), sizeof(((struct type *)0)->member) }

#define HCA_IN_DISABLED (1U << HCA_STATE_DISABLED)
#define HCA_IN_ENABLED (1U << HCA_STATE_ENABLED)
#define HCA_IN_RUNNING (1U << HCA_STATE_RUNNING)

/* A table of these ends with a row that has no handler. */
typedef struct HcaCommandType {
    void (*run)(HcaCommand *command);
    uint16_t opcode;
    uint8_t states;  /* HCA_IN_ bits; 0 stands for HCA_IN_RUNNING */
    bool has_tail;   /* the handler calls hca_command_input_ends() */
    bool privileged; /* not for VFs */
    uint16_t input;  /* bytes, without the tail */
    uint16_t output; /* bytes, at least */
    HcaField reserved[4];
} HcaCommandType;

/* The part of a row that says that the input is one handle. */
#define HCA_TAKES_HANDLE                \
    .input = sizeof(struct hca_handle), \
    .reserved = { HCA_FIELD(hca_handle, reserved) }

extern const HcaCommandType hca_lifecycle_commands[];
extern const HcaCommandType hca_capability_commands[];
extern const HcaCommandType hca_page_commands[];
extern const HcaCommandType hca_port_commands[];
extern const HcaCommandType hca_doorbell_commands[];
extern const HcaCommandType hca_domain_commands[];
extern const HcaCommandType hca_eq_commands[];
extern const HcaCommandType hca_cq_commands[];
extern const HcaCommandType hca_key_commands[];
extern const HcaCommandType hca_paging_commands[];
extern const HcaCommandType hca_qp_commands[];
extern const HcaCommandType hca_raw_commands[];
extern const HcaCommandType hca_srq_commands[];
extern const HcaCommandType hca_vf_commands[];
extern const HcaCommandType hca_iwarp_commands[];
extern const HcaCommandType hca_counter_commands[];
extern const HcaCommandType hca_ethernet_commands[];

void hca_command_run(HcaCommand *command);

/* Each of these returns whether the command is still without a failure. */
bool hca_command_check(HcaCommand *command, bool condition,
                       enum hca_status otherwise);
/* The same, where a failure breaks a rule. */
bool hca_command_demand(HcaCommand *command, bool condition,
                        enum hca_status otherwise, HcaRule rule,
                        const char *complaint);
bool hca_command_result(HcaCommand *command, HcaResult result);
bool hca_command_privileged(HcaCommand *command);
bool hca_command_feature(HcaCommand *command, HcaFeature feature);
/* `clear` says that reserved fields and undefined bits are zero. */
bool hca_command_reserved(HcaCommand *command, bool clear);
bool hca_command_exists(HcaCommand *command, bool exists);
/* For the destruction of an object that others may not outlive. */
bool hca_command_unused(HcaCommand *command, uint32_t users);
bool hca_command_input_ends(HcaCommand *command, uint64_t length);
bool hca_command_output_holds(HcaCommand *command, uint64_t length);

/* These take the handle as the guest wrote it, and give NULL on failure. */
HcaObject *hca_command_object(HcaCommand *command, HcaKind kind, __le32 handle);
/* Also gives NULL for handle 0, which is no failure. */
HcaObject *hca_command_optional(HcaCommand *command, HcaKind kind,
                                __le32 handle);

/* For commands whose input or output is a struct hca_handle. */
__le32 hca_command_handle(const HcaCommand *command);
void hca_command_return_handle(HcaCommand *command, uint32_t handle);

static inline bool hca_command_ok(const HcaCommand *command)
{
    return command->status == HCA_STATUS_OK;
}

#endif
