/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A guest or peer that never stops is refused, and costs the host little. */
#include "driver/driver.h"
#include "driver/roce.h"
#include "driver/virtual.h"

#include "base/machine.h"

/* For the allocator's own needs, and ASan's if QEMU has it. */
#define SLACK_KIB 8192
#define LENT_PAGES 4096

static Card *measured_card(void)
{
    qemu_reuse_memory();
    return card_new("");
}

static unsigned count_logged(Vm *vm)
{
    unsigned lines = 0;

    while (vm_next_broken_rule(vm)) {
        lines++;
    }
    return lines;
}

TEST(limit, a_flood_of_broken_rules_is_counted_and_not_logged)
{
    const unsigned flood = 5000;
    Card *card = card_probe("");
    unsigned lines;

    for (unsigned i = 0; i < flood; i++) {
        reg_write(card, REG(magic), 0);
    }
    g_assert_cmpuint(card_property(card, "broken-rules"), ==, flood);
    lines = count_logged(card->vm);
    g_assert_cmpuint(lines, >=, 200);
    g_assert_cmpuint(lines, <, flood / 2);

    /* It does not drown the other rules. */
    reg_write(card, REG(eq_arm), 0);
    expect_broken(card, "eq-doorbell");
}

TEST(limit, resets_do_not_open_the_log_for_ever)
{
    const unsigned rounds = 30, each = 200;
    Card *card = card_probe("");
    const uint64_t free_bar_space = card->vm->bus->mmio_alloc_ptr;
    unsigned lines;

    for (unsigned round = 0; round < rounds; round++) {
        for (unsigned i = 0; i < each; i++) {
            reg_write(card, REG(magic), 0);
        }
        qtest_system_reset(card->vm->qts);
        card->vm->bus->mmio_alloc_ptr = free_bar_space;
        card_attach(card);
    }
    lines = count_logged(card->vm);
    g_assert_cmpuint(lines, >=, HCA_LOG_BURST);
    g_assert_cmpuint(lines, <, rounds * each / 2);
}

static uint8_t create_without_end(Card *card, uint16_t opcode,
                                  const void *input, size_t length)
{
    struct hca_created_qp output;
    size_t output_length = opcode == HCA_CMD_CREATE_QP
                               ? sizeof(output)
                               : sizeof(struct hca_handle);
    unsigned count = 0;
    uint8_t status;

    while ((status = command(card, opcode, input, length, &output,
                             output_length)) == HCA_STATUS_OK) {
        count++;
    }
    g_assert_cmpuint(count, >, 100);
    return status;
}

/* The one input makes every object, so they cost the guest nothing more. */
static void assert_paid_for(Card *card, uint16_t opcode, const void *input,
                            size_t length)
{
    /* A sanitizer keeps guards or shadows of each block. */
    uint64_t cost =
        g_ascii_strtoull(g_getenv("HCA_MEMORY_COST") ?: "1", NULL, 10);
    unsigned before;

    /* Saving takes memory of its own, and longer with each object. */
    vm_forgo_reloads();
    assert_status(command_on(card, HCA_CMD_DESTROY_EQ, card->pages->number),
                  OK);
    card->pages = NULL;
    before = qemu_resident_kib(card->vm->qts);
    pages_give(card, LENT_PAGES);
    assert_status(create_without_end(card, opcode, input, length), NO_PAGES);
    g_test_message("%d KiB more", qemu_resident_kib(card->vm->qts) - before);
    g_assert_cmpuint(qemu_resident_kib(card->vm->qts), <,
                     before + cost * LENT_PAGES * HCA_PAGE_SIZE / KiB +
                         SLACK_KIB);
}

TEST(limit, qps_cost_the_host_what_the_guest_lends)
{
    Card *card = measured_card();
    Qp *qp = qp_new(card, HCA_QP_RC);

    assert_paid_for(card, HCA_CMD_CREATE_QP, qp->input,
                    qp_input_length(qp->input));
}

TEST(limit, cqs_cost_the_host_what_the_guest_lends)
{
    Card *card = measured_card();
    Cq *cq = cq_new(card, 14);

    assert_paid_for(card, HCA_CMD_CREATE_CQ, cq->input,
                    ring_input_length(&cq->ring.shape, sizeof(*cq->input)));
}

TEST(limit, keys_cost_the_host_what_the_guest_lends)
{
    Card *card = measured_card();
    struct hca_key_context input = {
        .pd = card->pd,
        .type = HCA_KEY_FAST,
        .capacity = 512,
    };

    assert_paid_for(card, HCA_CMD_CREATE_KEY, &input, sizeof(input));
}

/* Lends the lower three quarters of RAM, until it is refused. */
static uint8_t lend_most_of_ram(Card *card)
{
    const uint32_t count = HCA_MAX_PAGES_PER_COMMAND;
    struct hca_page_list *list = test_alloc(pages_list_length(count));
    uint8_t status = HCA_STATUS_OK;
    uint64_t address = 64 * MiB;

    list->count = count;
    while (status == HCA_STATUS_OK && address < VM_RAM_SIZE / 4 * 3) {
        for (uint32_t i = 0; i < count; i++, address += HCA_PAGE_SIZE) {
            list->addresses[i] = board()->ram_base + address;
        }
        status = pages_give_list(card, list);
    }
    return status;
}

TEST(limit, functions_hold_no_more_pages_than_the_guest_has)
{
    Host *host = host_new(2);
    Card *vfs[] = { vf_probe(host, 0), vf_probe(host, 1) };

    card_enable(vfs[0]);
    card_enable(vfs[1]);
    assert_status(lend_most_of_ram(vfs[0]), OK);
    assert_status(lend_most_of_ram(vfs[1]), LIMIT);
}

TEST(limit, a_flood_from_the_network_is_not_stored)
{
    const unsigned flood = 4 * SLACK_KIB;
    HcaPacket packet;
    unsigned before;
    Facing *f;

    qemu_reuse_memory();
    f = facing_new("", HCA_QP_RC, HCA_FRAMING_IPV4);
    before = qemu_resident_kib(f->card->vm->qts);
    packet = f->from_station;
    /* Each comes too early, and only the first is answered. */
    packet.psn += 100;
    packet.payload = test_alloc(KiB);
    packet.length = KiB;
    for (unsigned i = 0; i < flood; i++) {
        wire_send_packet(f->wire, &packet);
    }
    facing_hears_hello(f);
    g_assert_cmpuint(qemu_resident_kib(f->card->vm->qts), <,
                     before + SLACK_KIB);
}
