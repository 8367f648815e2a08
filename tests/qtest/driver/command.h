/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands, their mailboxes, and firmware pages. */
#ifndef HCA_QTEST_COMMAND_H
#define HCA_QTEST_COMMAND_H

#include "card.h"

#define assert_status(status, name) \
    g_assert_cmphex(status, ==, HCA_STATUS_##name)

/* A command in its slot, which a test may change before it submits it. */
typedef struct Command {
    Card *card;
    unsigned index;
    struct hca_command_slot *slot;
    struct hca_mailbox *inputs; /* the chains, as arrays */
    struct hca_mailbox *outputs;
    unsigned input_count;
    unsigned output_count;
} Command;

Command command_prepare(Card *card, unsigned slot, uint16_t opcode,
                        const void *input, size_t input_length,
                        size_t output_length);
/* Sets HCA_COMMAND_CHECKSUM, and the checksums of the input as it is now. */
void command_seal(Command *command);
void command_submit(Command *command);
bool command_has_ended(const Command *command);
/* Gives pages if the card asks for them. It returns the status. */
uint8_t command_wait(Command *command);
void command_read_output(const Command *command, void *output);
/* Submits and waits. */
uint8_t command_execute(Command *command);
uint8_t byte_sum(const void *bytes, size_t length);

/* These do it all, in slot 0, and return the status. */
uint8_t command(Card *card, uint16_t opcode, const void *input,
                size_t input_length, void *output, size_t output_length);
uint8_t command_plain(Card *card, uint16_t opcode);
uint8_t command_on(Card *card, uint16_t opcode, uint32_t handle);
/* For those whose output is a struct hca_handle. */
uint8_t command_create(Card *card, uint16_t opcode, const void *input,
                       size_t input_length, uint32_t *handle);
/* For those with a fixed input and no output, given as a pointer. */
#define command_in(card, opcode, input) \
    command(card, opcode, input, sizeof(*(input)), NULL, 0)

/* Returns the handle from an ALLOC_ command, which must succeed. */
uint32_t command_alloc(Card *card, uint16_t opcode);
uint8_t query_caps(Card *card, uint32_t group);
uint8_t init_hca(Card *card);

struct hca_page_status pages_query(Card *card);
int32_t pages_wanted(Card *card);
/* A list of `count` new pages, and its length. */
struct hca_page_list *pages_list(Card *card, uint32_t count);
size_t pages_list_length(uint32_t count);
uint8_t pages_give_list(Card *card, const struct hca_page_list *list);
void pages_give(Card *card, uint32_t count);
struct hca_page_list *pages_take(Card *card, uint32_t most);
/* Gives what the card wants, or takes what it has to spare. */
void pages_satisfy(Card *card);

#endif
