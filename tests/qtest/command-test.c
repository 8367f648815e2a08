/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How commands travel, and what all commands have in common. */
#include "driver/driver.h"

#define LONG_LENGTH (HCA_COMMAND_INLINE + 2 * HCA_MAILBOX_DATA + 1)

static Card *running_card(void)
{
    return card_bring_up(card_probe(NULL));
}

/* QUERY_CAPS, with three mailboxes each way. */
static Command long_query(Card *card)
{
    return command_prepare(card, 2, HCA_CMD_QUERY_CAPS, test_alloc(LONG_LENGTH),
                           LONG_LENGTH, LONG_LENGTH);
}

static void assert_refused(Command *command, uint8_t status, const char *rule)
{
    g_assert_cmphex(command_execute(command), ==, status);
    expect_broken(command->card, rule);
}

TEST(command, all_slots_at_once)
{
    Card *card = running_card();
    g_autoptr(GHashTable) handles = g_hash_table_new(NULL, NULL);
    Command commands[HCA_COMMAND_SLOTS];
    struct hca_handle pd;

    cites("command-slots");
    pages_give(card, 64);
    for (unsigned i = 0; i < HCA_COMMAND_SLOTS; i++) {
        commands[i] =
            command_prepare(card, i, HCA_CMD_ALLOC_PD, NULL, 0, sizeof(pd));
    }
    reg_write(card, REG(command_doorbell), UINT32_MAX);
    for (unsigned i = 0; i < HCA_COMMAND_SLOTS; i++) {
        assert_status(command_wait(&commands[i]), OK);
        command_read_output(&commands[i], &pd);
        g_assert_true(g_hash_table_add(handles, GUINT_TO_POINTER(pd.handle)));
    }
}

TEST(command, ends_by_event)
{
    Card *card = running_card();
    Eq *eq = eq_new(card, 4, HCA_EVENTS_COMMAND, VECTOR_SPARE);
    const uint32_t announced = 1 << 3 | 1 << 30;
    uint32_t ended = 0;

    cites("command-event");
    eq_arm(eq);
    assert_status(command_plain(card, HCA_CMD_NOP), OK);
    eq_expect_none(eq);

    command_prepare(card, 3, HCA_CMD_NOP, NULL, 0, 0);
    command_prepare(card, 4, HCA_CMD_NOP, NULL, 0, 0);
    command_prepare(card, 30, HCA_CMD_NOP, NULL, 0, 0);
    card->slots[3].flags = HCA_COMMAND_EVENT;
    card->slots[30].flags = HCA_COMMAND_EVENT;
    reg_write(card, REG(command_doorbell), announced | 1 << 4);
    while (ended != announced) {
        ended |= eq_expect(eq, HCA_EVENT_COMMAND, 0);
        g_assert_cmphex(ended & ~announced, ==, 0);
    }
    g_assert_cmpuint(card->slots[30].owner, ==, HCA_OWNER_DRIVER);
    g_assert_true(card_interrupted(card, VECTOR_SPARE));
}

TEST(command, surplus_output_is_zeroed)
{
    Card *card = running_card();
    Command query = long_query(card);
    uint8_t output[LONG_LENGTH];
    uint8_t expected[LONG_LENGTH] = { 0 };

    cites("command-output");
    for (unsigned i = 0; i < query.output_count; i++) {
        memset(query.outputs[i].data, 0xee, HCA_MAILBOX_DATA);
    }
    assert_status(command_execute(&query), OK);
    command_read_output(&query, output);
    memcpy(expected, &card->caps, sizeof(card->caps));
    g_assert_cmpmem(output, LONG_LENGTH, expected, LONG_LENGTH);
}

TEST(command, longest_input_and_output)
{
    Card *card = running_card();
    const size_t most = HCA_COMMAND_MAX_LENGTH;
    uint8_t *zeros = test_alloc(most + 1);

    assert_status(command(card, HCA_CMD_NOP, zeros, most, NULL, most), OK);
    assert_status(command(card, HCA_CMD_NOP, zeros, most + 1, NULL, 0),
                  BAD_INPUT_LENGTH);
    expect_broken(card, "command-length");
    assert_status(command(card, HCA_CMD_NOP, NULL, 0, NULL, most + 1),
                  BAD_OUTPUT_LENGTH);
    expect_broken(card, "command-length");
}

TEST(command, checksums)
{
    Card *card = running_card();
    Command query = long_query(card);

    cites("output-checksum");
    command_seal(&query);
    assert_status(command_execute(&query), OK);
    g_assert_cmphex(byte_sum(query.slot->output, 64), ==, 0);
    for (unsigned i = 0; i < query.output_count; i++) {
        g_assert_cmphex(byte_sum(&query.outputs[i], sizeof(*query.outputs)), ==,
                        0);
    }

    query = long_query(card);
    command_seal(&query);
    query.slot->input_checksum++;
    assert_refused(&query, HCA_STATUS_BAD_CHECKSUM, "command-checksum");
    g_assert_cmphex(byte_sum(query.slot->output, 64), ==, 0);

    query = long_query(card);
    command_seal(&query);
    query.inputs[2].data[500]++;
    assert_refused(&query, HCA_STATUS_BAD_CHECKSUM, "command-checksum");
}

TEST(command, broken_mailbox_chains)
{
    Card *card = running_card();

    for (int output = 0; output < 2; output++) {
        for (int fault = 0; fault < 5; fault++) {
            Command query = long_query(card);
            struct hca_mailbox *chain = output ? query.outputs : query.inputs;
            const uint64_t links[] = {
                chain[1].next + 512,
                NOWHERE,
                card->control.addr,
                vm_address(card->vm, &chain[0]),
                UINT64_MAX - sizeof(*chain) + 1,
            };

            chain[1].next = links[fault];
            assert_refused(&query, HCA_STATUS_BAD_MAILBOX, "mailbox-chain");
        }
    }
}

TEST(command, foreign_mailbox)
{
    Card *card = running_card();
    Command query = long_query(card);

    query.inputs[1].token++;
    assert_refused(&query, HCA_STATUS_BAD_TOKEN, "mailbox-token");
    query = long_query(card);
    query.outputs[2].token++;
    assert_refused(&query, HCA_STATUS_BAD_TOKEN, "mailbox-token");
}

TEST(command, failure_has_no_effect)
{
    Card *card = running_card();
    uint64_t objects = card_property(card, "objects");
    Command alloc =
        command_prepare(card, 0, HCA_CMD_ALLOC_PD, NULL, 0, LONG_LENGTH);

    cites("command-atomic");
    alloc.outputs[1].next = NOWHERE;
    assert_refused(&alloc, HCA_STATUS_BAD_MAILBOX, "mailbox-chain");
    g_assert_cmpuint(card_property(card, "objects"), ==, objects);
}

TEST(command, slot_that_the_driver_owns)
{
    Card *card = running_card();
    Command nop = command_prepare(card, 7, HCA_CMD_NOP, NULL, 0, 0);

    nop.slot->owner = HCA_OWNER_DRIVER;
    nop.slot->status = 0xee;
    command_submit(&nop);
    expect_broken(card, "slot-owner");
    g_assert_cmphex(nop.slot->status, ==, 0xee);
}

TEST(command, unknown_opcodes)
{
    static const uint16_t opcodes[] = { 0, 0x000a, 0x0206, 0x0705, 0xffff };
    Card *card = running_card();

    for (unsigned i = 0; i < ARRAY_SIZE(opcodes); i++) {
        assert_status(command_plain(card, opcodes[i]), BAD_OPCODE);
        expect_broken(card, "command-opcode");
    }
}

TEST(command, reserved_parts_of_a_slot)
{
    Card *card = running_card();
    Command query = long_query(card);

    query.slot->flags = HCA_COMMAND_CHECKSUM << 1;
    assert_refused(&query, HCA_STATUS_BAD_PARAMETER, "reserved-zero");
    query = long_query(card);
    query.slot->reserved0[1] = 1;
    assert_refused(&query, HCA_STATUS_BAD_PARAMETER, "reserved-zero");
    query = long_query(card);
    query.inputs[2].data[0] = 1;
    assert_refused(&query, HCA_STATUS_BAD_PARAMETER, "reserved-zero");
}

/* The commands of a RUNNING function that take input. */
typedef struct Shape {
    uint16_t opcode;
    size_t input;
    size_t reserved; /* the offset of a reserved byte, or 0 */
    bool names_object;
} Shape;

#define WITH(name, type, field, names_object)    \
    { HCA_CMD_##name, sizeof(struct hca_##type), \
      offsetof(struct hca_##type, field), names_object }
#define ON_HANDLE(name) WITH(name, handle, reserved, true)

static const Shape shapes[] = {
    WITH(QUERY_CAPS, query_caps, reserved, false),
    WITH(GIVE_PAGES, page_list, reserved, false),
    WITH(TAKE_PAGES, page_list, reserved, false),
    WITH(READ_REGISTER, register_access, reserved, false),
    WITH(WRITE_REGISTER, register_access, reserved, false),
    WITH(PROCESS_MAD, process_mad, reserved, false),
    ON_HANDLE(FREE_DOORBELL),
    ON_HANDLE(FREE_PD),
    ON_HANDLE(FREE_XRCD),
    WITH(CREATE_EQ, create_eq, reserved, false),
    ON_HANDLE(DESTROY_EQ),
    WITH(CREATE_CQ, create_cq, reserved, false),
    ON_HANDLE(DESTROY_CQ),
    WITH(RESIZE_CQ, resize_ring, reserved, false),
    WITH(MODERATE_CQ, moderate_cq, handle, true),
    WITH(CREATE_KEY, key_context, reserved1, false),
    ON_HANDLE(DESTROY_KEY),
    WITH(MODIFY_KEY, key_context, reserved0, false),
    WITH(WRITE_KEY_PAGES, key_pages, reserved, true),
    WITH(CREATE_QP, create_qp, reserved, false),
    ON_HANDLE(DESTROY_QP),
    WITH(MODIFY_QP, modify_qp, attributes.path.av.reserved1, true),
    ON_HANDLE(QUERY_QP),
    WITH(ATTACH_MULTICAST, multicast, reserved, true),
    WITH(DETACH_MULTICAST, multicast, reserved, true),
    WITH(CREATE_SRQ, create_srq, reserved, false),
    ON_HANDLE(DESTROY_SRQ),
    WITH(RESIZE_SRQ, resize_ring, reserved, false),
    WITH(ARM_SRQ, srq_limit, handle, true),
    ON_HANDLE(QUERY_SRQ),
};

static uint8_t try_shape(Card *card, const Shape *shape, const void *input,
                         size_t length)
{
    g_test_message("opcode 0x%04x", shape->opcode);
    return command(card, shape->opcode, input, length, NULL, 512);
}

TEST(command, short_input)
{
    Card *card = running_card();

    for (unsigned i = 0; i < ARRAY_SIZE(shapes); i++) {
        const Shape *shape = &shapes[i];

        assert_status(
            try_shape(card, shape, test_alloc(shape->input), shape->input - 1),
            BAD_INPUT_LENGTH);
        expect_broken(card, "command-length");
    }
}

TEST(command, count_beyond_the_input)
{
    Card *card = running_card();
    struct hca_page_list *list = pages_list(card, 2);
    Cq *cq = cq_prepare(card, 4);
    Region *region = region_prepare(card, 100, 0);
    size_t region_length = key_input_length(region->input);
    uint32_t handle;

    assert_status(command(card, HCA_CMD_GIVE_PAGES, list,
                          pages_list_length(2) - 1, NULL, 0),
                  BAD_INPUT_LENGTH);
    expect_broken(card, "command-length");
    assert_status(command_create(card, HCA_CMD_CREATE_CQ, cq->input,
                                 sizeof(*cq->input), &handle),
                  BAD_INPUT_LENGTH);
    expect_broken(card, "command-length");
    /* Eight times this overflows 32 bits to the true length. */
    region->input->pages += 1U << 29;
    assert_status(command_create(card, HCA_CMD_CREATE_KEY, region->input,
                                 region_length, &handle),
                  BAD_INPUT_LENGTH);
    expect_broken(card, "command-length");
}

TEST(command, short_output)
{
    Card *card = running_card();
    struct hca_query_caps query = { 0 };
    struct hca_page_list take = { .count = 10 };

    assert_status(command(card, HCA_CMD_ALLOC_PD, NULL, 0, NULL, 7),
                  BAD_OUTPUT_LENGTH);
    expect_broken(card, "command-length");
    assert_status(command(card, HCA_CMD_QUERY_CAPS, &query, sizeof(query), NULL,
                          sizeof(card->caps) - 1),
                  BAD_OUTPUT_LENGTH);
    expect_broken(card, "command-length");
    assert_status(command(card, HCA_CMD_TAKE_PAGES, &take, sizeof(take), NULL,
                          pages_list_length(9)),
                  BAD_OUTPUT_LENGTH);
    expect_broken(card, "command-length");
}

TEST(command, reserved_fields)
{
    Card *card = running_card();

    for (unsigned i = 0; i < ARRAY_SIZE(shapes); i++) {
        const Shape *shape = &shapes[i];
        uint8_t *input = test_alloc(shape->input);

        if (shape->reserved) {
            input[shape->reserved] = 1;
            assert_status(try_shape(card, shape, input, shape->input),
                          BAD_PARAMETER);
            expect_broken(card, "reserved-zero");
        }
    }
}

TEST(command, bad_handles)
{
    static const uint32_t handles[] = { 0, 200, HCA_HANDLE_MASK, 1 << 24 | 1 };
    Card *card = running_card();

    for (unsigned i = 0; i < ARRAY_SIZE(shapes); i++) {
        const Shape *shape = &shapes[i];
        uint32_t *input = test_alloc(shape->input);

        for (unsigned j = 0; shape->names_object && j < ARRAY_SIZE(handles);
             j++) {
            input[0] = handles[j];
            assert_status(try_shape(card, shape, input, shape->input),
                          BAD_HANDLE);
            expect_broken(card, "live-handle");
        }
    }
}

TEST(command, objects_need_a_running_function)
{
    Card *card = card_probe(NULL);

    card_enable(card);
    for (unsigned i = 0; i < ARRAY_SIZE(shapes); i++) {
        const Shape *shape = &shapes[i];

        if (shape->opcode >= HCA_CMD_READ_REGISTER) {
            assert_status(
                try_shape(card, shape, test_alloc(shape->input), shape->input),
                BAD_STATE);
            expect_broken(card, "command-order");
        }
    }
}

static void assert_busy(Card *card, uint16_t opcode, uint32_t handle)
{
    assert_status(command_on(card, opcode, handle), BUSY);
    expect_broken(card, "destroy-order");
}

TEST(command, objects_in_use)
{
    Card *card = running_card();
    Qp *qp = qp_new(card, HCA_QP_RC);

    assert_busy(card, HCA_CMD_FREE_PD, card->pd);
    assert_busy(card, HCA_CMD_DESTROY_CQ, qp->send_cq->handle);
    assert_busy(card, HCA_CMD_DESTROY_CQ, qp->recv_cq->handle);
    assert_status(command_on(card, HCA_CMD_DESTROY_QP, qp->handle), OK);
    assert_status(command_on(card, HCA_CMD_FREE_PD, card->pd), OK);
    assert_status(command_on(card, HCA_CMD_DESTROY_CQ, qp->send_cq->handle),
                  OK);

    assert_busy(card, HCA_CMD_DESTROY_EQ, card->completions->number);
    assert_busy(card, HCA_CMD_FREE_DOORBELL, card->doorbell_page);
    assert_status(command_on(card, HCA_CMD_DESTROY_CQ, qp->recv_cq->handle),
                  OK);
    assert_status(
        command_on(card, HCA_CMD_DESTROY_EQ, card->completions->number), OK);
    assert_status(command_on(card, HCA_CMD_FREE_DOORBELL, card->doorbell_page),
                  OK);

    assert_status(command_on(card, HCA_CMD_FREE_PD, card->pd), BAD_HANDLE);
    expect_broken(card, "live-handle");
}

TEST(command, doorbell_pages_run_out)
{
    Card *card = card_probe(NULL);
    uint32_t page;
    uint64_t count = 0;
    uint8_t status;

    card->log_doorbell_page_size = 16;
    card_bring_up(card);
    while ((status = command_create(card, HCA_CMD_ALLOC_DOORBELL, NULL, 0,
                                    &page)) == HCA_STATUS_OK) {
        g_assert_cmpuint((uint64_t)page << 16, <, card->doorbells_size);
        count++;
    }
    assert_status(status, LIMIT);
    /* Page 0 is never given out, and the driver has one. */
    g_assert_cmpuint(count + 2, ==, card->doorbells_size >> 16);
    assert_status(command_on(card, HCA_CMD_FREE_DOORBELL, page), OK);
    g_assert_cmpuint(command_alloc(card, HCA_CMD_ALLOC_DOORBELL), ==, page);
}
