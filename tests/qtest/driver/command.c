/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "command.h"
#include "queues.h"

/* Pages are given while another command waits for them. */
#define PAGES_SLOT (HCA_COMMAND_SLOTS - 1)

static unsigned mailboxes_for(size_t length)
{
    return length <= HCA_COMMAND_INLINE
               ? 0
               : DIV_ROUND_UP(length - HCA_COMMAND_INLINE, HCA_MAILBOX_DATA);
}

static struct hca_mailbox *new_chain(Card *card, unsigned count, __le64 *first)
{
    struct hca_mailbox *chain =
        vm_alloc(card->vm, count * sizeof(*chain), sizeof(*chain));
    __le64 *link = first;

    for (unsigned i = 0; i < count; i++) {
        *link = vm_address(card->vm, &chain[i]);
        link = &chain[i].next;
        chain[i].index = i;
        chain[i].token = card->last_token;
    }
    return chain;
}

/* Where byte N of an input or output lies. */
static uint8_t *byte_at(uint8_t *in_slot, struct hca_mailbox *chain, size_t n)
{
    if (n < HCA_COMMAND_INLINE) {
        return &in_slot[n];
    }
    n -= HCA_COMMAND_INLINE;
    return &chain[n / HCA_MAILBOX_DATA].data[n % HCA_MAILBOX_DATA];
}

Command command_prepare(Card *card, unsigned slot, uint16_t opcode,
                        const void *input, size_t input_length,
                        size_t output_length)
{
    Command command = {
        .card = card,
        .index = slot,
        .slot = &card->slots[slot],
        .input_count = mailboxes_for(input_length),
        .output_count = mailboxes_for(output_length),
    };

    *command.slot = (struct hca_command_slot){
        .opcode = opcode,
        .token = ++card->last_token,
        .input_length = input_length,
        .output_length = output_length,
        .owner = HCA_OWNER_DEVICE,
    };
    command.inputs =
        new_chain(card, command.input_count, &command.slot->input_mailbox);
    command.outputs =
        new_chain(card, command.output_count, &command.slot->output_mailbox);
    for (size_t i = 0; i < input_length; i++) {
        *byte_at(command.slot->input, command.inputs, i) =
            ((const uint8_t *)input)[i];
    }
    return command;
}

uint8_t byte_sum(const void *bytes, size_t length)
{
    uint8_t sum = 0;

    for (size_t i = 0; i < length; i++) {
        sum += ((const uint8_t *)bytes)[i];
    }
    return sum;
}

void command_seal(Command *command)
{
    struct hca_command_slot *slot = command->slot;

    slot->flags |= HCA_COMMAND_CHECKSUM;
    slot->input_checksum -=
        byte_sum(slot, offsetof(struct hca_command_slot, output));
    for (unsigned i = 0; i < command->input_count; i++) {
        struct hca_mailbox *mailbox = &command->inputs[i];

        mailbox->checksum -= byte_sum(mailbox, sizeof(*mailbox));
    }
}

void command_submit(Command *command)
{
    reg_write(command->card, REG(command_doorbell), 1U << command->index);
}

bool command_has_ended(const Command *command)
{
    return qatomic_load_acquire(&command->slot->owner) == HCA_OWNER_DRIVER;
}

static Command prepare_gift(Card *card, const struct hca_page_list *list)
{
    return command_prepare(card, PAGES_SLOT, HCA_CMD_GIVE_PAGES, list,
                           pages_list_length(list->count), 0);
}

static bool ended_or_served(Command *command)
{
    Card *card = command->card;
    struct hca_eqe event;
    Command gift;

    if (command_has_ended(command)) {
        return true;
    }
    if (card->pages && eq_poll(card->pages, &event) &&
        (int32_t)event.data > 0) {
        gift = prepare_gift(
            card, pages_list(card, MIN(event.data, HCA_MAX_PAGES_PER_COMMAND)));
        command_submit(&gift);
        WAIT_UNTIL(command_has_ended(&gift));
        assert_status(gift.slot->status, OK);
    }
    return false;
}

uint8_t command_wait(Command *command)
{
    vm_reload_if_asked(command->card->vm);
    WAIT_UNTIL(ended_or_served(command));
    g_assert_cmphex(command->slot->output_token, ==, command->slot->token);
    return command->slot->status;
}

void command_read_output(const Command *command, void *output)
{
    for (size_t i = 0; i < command->slot->output_length; i++) {
        ((uint8_t *)output)[i] =
            *byte_at(command->slot->output, command->outputs, i);
    }
}

uint8_t command_execute(Command *command)
{
    command_submit(command);
    return command_wait(command);
}

uint8_t command(Card *card, uint16_t opcode, const void *input,
                size_t input_length, void *output, size_t output_length)
{
    Command prepared =
        command_prepare(card, 0, opcode, input, input_length, output_length);
    uint8_t status = command_execute(&prepared);

    if (output) {
        command_read_output(&prepared, output);
    }
    return status;
}

uint8_t command_plain(Card *card, uint16_t opcode)
{
    return command(card, opcode, NULL, 0, NULL, 0);
}

uint8_t command_on(Card *card, uint16_t opcode, uint32_t handle)
{
    struct hca_handle input = { .handle = handle };

    return command_in(card, opcode, &input);
}

uint8_t command_create(Card *card, uint16_t opcode, const void *input,
                       size_t input_length, uint32_t *handle)
{
    struct hca_handle output = { 0 };
    uint8_t status =
        command(card, opcode, input, input_length, &output, sizeof(output));

    if (status == HCA_STATUS_OK) {
        g_assert_cmphex(output.handle, !=, 0);
        g_assert_cmphex(output.handle, <=, HCA_HANDLE_MASK);
        *handle = output.handle;
    }
    return status;
}

uint32_t command_alloc(Card *card, uint16_t opcode)
{
    uint32_t handle = 0;

    assert_status(command_create(card, opcode, NULL, 0, &handle), OK);
    return handle;
}

uint8_t query_caps(Card *card, uint32_t group)
{
    struct hca_query_caps input = { .group = group };

    return command(card, HCA_CMD_QUERY_CAPS, &input, sizeof(input), &card->caps,
                   sizeof(card->caps));
}

uint8_t init_hca(Card *card)
{
    struct hca_init_hca input = {
        .log_doorbell_page_size = card->log_doorbell_page_size,
    };

    return command_in(card, HCA_CMD_INIT_HCA, &input);
}

struct hca_page_status pages_query(Card *card)
{
    struct hca_page_status status = { 0 };

    assert_status(
        command(card, HCA_CMD_QUERY_PAGES, NULL, 0, &status, sizeof(status)),
        OK);
    return status;
}

int32_t pages_wanted(Card *card)
{
    return (int32_t)pages_query(card).wanted;
}

size_t pages_list_length(uint32_t count)
{
    return sizeof(struct hca_page_list) + count * sizeof(__le64);
}

struct hca_page_list *pages_list(Card *card, uint32_t count)
{
    struct hca_page_list *list = test_alloc(pages_list_length(count));

    list->count = count;
    for (uint32_t i = 0; i < count; i++) {
        list->addresses[i] = vm_spare_page(card->vm);
    }
    return list;
}

uint8_t pages_give_list(Card *card, const struct hca_page_list *list)
{
    Command gift = prepare_gift(card, list);

    return command_execute(&gift);
}

void pages_give(Card *card, uint32_t count)
{
    assert_status(pages_give_list(card, pages_list(card, count)), OK);
}

struct hca_page_list *pages_take(Card *card, uint32_t most)
{
    struct hca_page_list input = { .count = most };
    struct hca_page_list *taken = test_alloc(pages_list_length(most));

    assert_status(command(card, HCA_CMD_TAKE_PAGES, &input, sizeof(input),
                          taken, pages_list_length(most)),
                  OK);
    return taken;
}

void pages_satisfy(Card *card)
{
    int32_t wanted;

    while ((wanted = pages_wanted(card))) {
        uint32_t count = MIN(abs(wanted), HCA_MAX_PAGES_PER_COMMAND);

        if (wanted > 0) {
            pages_give(card, count);
        } else {
            g_assert_cmpuint(pages_take(card, count)->count, ==, count);
        }
    }
}
