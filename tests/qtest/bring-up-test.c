/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The states of a function, and its firmware pages. */
#include "driver/driver.h"

#define assert_state(card, name) \
    g_assert_cmpuint(reg_read(card, REG(state)), ==, HCA_STATE_##name)

static void destroy_eq(Eq **eq)
{
    Card *card = (*eq)->card;
    uint32_t number = (*eq)->number;

    *eq = NULL;
    assert_status(command_on(card, HCA_CMD_DESTROY_EQ, number), OK);
}

TEST(bring_up, there_and_back_twice)
{
    Card *card = card_probe(NULL);

    cites("function-states");
    for (int round = 0; round < 2; round++) {
        card_enable(card);
        assert_state(card, ENABLED);
        card_init(card);
        assert_state(card, RUNNING);
        card_run(card);
        g_assert_cmpuint(card_property(card, "objects"), >, 0);

        assert_status(command_on(card, HCA_CMD_FREE_PD, card->pd), OK);
        assert_status(
            command_on(card, HCA_CMD_FREE_DOORBELL, card->doorbell_page), OK);
        destroy_eq(&card->completions);
        destroy_eq(&card->async);
        destroy_eq(&card->pages);
        g_assert_cmpuint(card_property(card, "objects"), ==, 0);
        assert_status(command_plain(card, HCA_CMD_TEARDOWN_HCA), OK);
        assert_state(card, ENABLED);
        pages_satisfy(card);
        g_assert_cmpuint(card_property(card, "firmware-pages"), ==, 0);
        assert_status(command_plain(card, HCA_CMD_DISABLE_HCA), OK);
        assert_state(card, DISABLED);
    }
}

static void assert_out_of_order(Card *card, uint8_t status)
{
    assert_status(status, BAD_STATE);
    expect_broken(card, "command-order");
}

TEST(bring_up, commands_out_of_order)
{
    Card *card = card_probe(NULL);
    uint32_t pd;

    assert_status(command_plain(card, HCA_CMD_NOP), OK);
    assert_out_of_order(card, query_caps(card, HCA_CAPS_GENERAL));
    assert_out_of_order(card, pages_give_list(card, pages_list(card, 1)));
    assert_out_of_order(card, init_hca(card));
    assert_out_of_order(card, command_plain(card, HCA_CMD_DISABLE_HCA));
    assert_state(card, DISABLED);

    card_enable(card);
    assert_out_of_order(card, command_plain(card, HCA_CMD_ENABLE_HCA));
    assert_out_of_order(card, command_plain(card, HCA_CMD_TEARDOWN_HCA));
    assert_out_of_order(card,
                        command_create(card, HCA_CMD_ALLOC_PD, NULL, 0, &pd));
    assert_state(card, ENABLED);

    card_init(card);
    assert_out_of_order(card, init_hca(card));
    assert_out_of_order(card, command_plain(card, HCA_CMD_ENABLE_HCA));
    assert_out_of_order(card, command_plain(card, HCA_CMD_DISABLE_HCA));
    assert_state(card, RUNNING);
}

TEST(bring_up, queue_address)
{
    Card *card = card_probe(NULL);
    uint32_t address = vm_address(card->vm, card->slots);

    reg_write(card, REG(command_queue_low), address + 128);
    expect_broken(card, "queue-address");
    card_enable(card);
    reg_write(card, REG(command_queue_low), address + HCA_PAGE_SIZE);
    expect_broken(card, "queue-address");
    reg_write(card, REG(command_queue_high), 1);
    expect_broken(card, "queue-address");
    g_assert_cmphex(reg_read(card, REG(command_queue_low)), ==, address);
    card_init(card);
}

TEST(bring_up, doorbell_before_queue_address)
{
    Card *card = card_probe(NULL);

    card_function_reset(card);
    card->control = qpci_iomap(card->pci, HCA_BAR_CONTROL, NULL);
    card_set_bus_master(card, true);
    reg_write(card, REG(command_doorbell), 1);
    expect_broken(card, "queue-address");
    assert_state(card, DISABLED);
}

TEST(bring_up, teardown_destroys_what_is_left)
{
    Pair p = pair_new(HCA_QP_RC);
    Card *card = p.a->card;

    pair_exchange(&p, 100);
    assert_status(command_plain(card, HCA_CMD_TEARDOWN_HCA), OK);
    expect_broken(card, "teardown-clean");
    g_assert_cmpuint(card_property(card, "objects"), ==, 0);
    port_await(p.b->card, 1, PORT_DOWN);

    card->pages = NULL;
    assert_status(command_plain(card, HCA_CMD_DISABLE_HCA), BUSY);
    expect_broken(card, "page-return");
    pages_satisfy(card);
    assert_status(command_plain(card, HCA_CMD_DISABLE_HCA), OK);
}

TEST(bring_up, capabilities)
{
    Card *card = card_probe(NULL);
    const struct hca_general_caps *caps = &card->caps;

    card_enable(card);
    g_assert_cmphex(caps->capabilities, ==,
                    ((HCA_CAP_LSO << 1) - 1) | HCA_CAP_PAGING |
                        HCA_CAP_INTEGRITY | HCA_CAP_TAG_MATCHING |
                        HCA_CAP_COUNTERS | HCA_CAP_RELAXED_ORDERING);
    g_assert_cmpuint(caps->ports, ==, 1);
    g_assert_cmpuint(caps->vectors, ==, qpci_msix_table_size(card->pci));
    g_assert_cmpuint(caps->clock_khz, ==, 1000000);
    g_assert_cmpuint(caps->max_qps, >=, 65536);
    g_assert_cmpuint(caps->max_message, >=, 1 * GiB);
    assert_status(query_caps(card, HCA_CAPS_GENERAL + 1), BAD_PARAMETER);
}

TEST(bring_up, doorbell_page_size)
{
    Card *card = card_probe(NULL);
    Pair p;

    card_enable(card);
    card->log_doorbell_page_size = 11;
    assert_status(init_hca(card), BAD_PARAMETER);
    card->log_doorbell_page_size = 17;
    assert_status(init_hca(card), BAD_PARAMETER);

    card->log_doorbell_page_size = 16;
    card_init(card);
    card_run(card);
    port_activate(card, 1, 1);
    p = pair_between(card, card, HCA_QP_RC);
    qp_connect(p.a, p.b);
    pair_exchange(&p, 100);
}

TEST(pages, boot_and_init)
{
    Card *card = card_probe(NULL);
    int32_t boot;
    int32_t init;

    cites("boot-pages");
    assert_status(command_plain(card, HCA_CMD_ENABLE_HCA), OK);
    boot = pages_wanted(card);
    g_assert_cmpint(boot, >, 1);
    pages_give(card, boot - 1);
    assert_status(query_caps(card, HCA_CAPS_GENERAL), NO_PAGES);
    g_assert_cmpint(pages_wanted(card), ==, 1);
    pages_give(card, 1);
    assert_status(query_caps(card, HCA_CAPS_GENERAL), OK);

    init = pages_wanted(card);
    g_assert_cmpint(init, >, 0);
    assert_status(init_hca(card), NO_PAGES);
    pages_give(card, init);
    card_init(card);
    g_assert_cmpuint(pages_query(card).held, ==, boot + init);
    g_assert_cmpuint(card_property(card, "firmware-pages"), ==, boot + init);
}

static void assert_gift_refused(Card *card, const struct hca_page_list *list)
{
    uint32_t held = pages_query(card).held;

    assert_status(pages_give_list(card, list), BAD_PARAMETER);
    expect_broken(card, "page-address");
    g_assert_cmpuint(pages_query(card).held, ==, held);
}

TEST(pages, bad_addresses)
{
    Card *card = card_probe(NULL);
    struct hca_page_list *held = pages_list(card, 1);
    struct hca_page_list *list = pages_list(card, 3);
    uint64_t good = list->addresses[2];

    card_enable(card);
    assert_status(pages_give_list(card, held), OK);
    list->addresses[2] = good + 8;
    assert_gift_refused(card, list);
    list->addresses[2] = NOWHERE;
    assert_gift_refused(card, list);
    list->addresses[2] = list->addresses[0];
    assert_gift_refused(card, list);
    list->addresses[2] = held->addresses[0];
    assert_gift_refused(card, list);
    list->addresses[2] = good;
    assert_status(pages_give_list(card, list), OK);

    list = pages_list(card, HCA_MAX_PAGES_PER_COMMAND + 1);
    assert_status(pages_give_list(card, list), BAD_PARAMETER);
}

TEST(pages, each_comes_back_once)
{
    Card *card = card_probe(NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    struct hca_page_list *taken;
    uint32_t held;

    cites("pages-come-back");
    card_enable(card);
    card_init(card);
    held = pages_query(card).held;
    g_assert_cmpuint(pages_take(card, held)->count, ==, 0);

    assert_status(command_plain(card, HCA_CMD_TEARDOWN_HCA), OK);
    g_assert_cmpint(pages_wanted(card), ==, -(int32_t)held);
    while ((taken = pages_take(card, 7))->count) {
        for (uint32_t i = 0; i < taken->count; i++) {
            uint64_t offset = taken->addresses[i] - board()->ram_base;

            g_assert_cmphex(offset, >=, VM_RAM_SIZE - card->vm->donated);
            g_assert_cmphex(offset, <, VM_RAM_SIZE);
            g_assert_true(g_hash_table_add(seen, &taken->addresses[i]));
        }
    }
    g_assert_cmpuint(g_hash_table_size(seen), ==, held);
}

static Command submit_key(Card *card, unsigned slot, uint64_t length)
{
    struct hca_key_context key = {
        .pd = card->pd,
        .type = HCA_KEY_PAGED,
        .log_page_size = HCA_LOG_PAGE_SIZE,
        .length = length,
        .capacity = length / HCA_PAGE_SIZE,
    };
    Command create = command_prepare(card, slot, HCA_CMD_CREATE_KEY, &key,
                                     sizeof(key), sizeof(struct hca_handle));

    command_submit(&create);
    return create;
}

/* A key whose page table costs more than a new function has to spare. */
static Command submit_large_key(Card *card)
{
    return submit_key(card, 5, 4 * GiB);
}

TEST(pages, asked_for_and_offered_back_by_event)
{
    Card *card = card_bring_up(card_probe(NULL));
    uint32_t held = pages_query(card).held;
    Command create = submit_large_key(card);
    int32_t wanted = eq_expect(card->pages, HCA_EVENT_PAGES, 0);
    struct hca_handle key;
    int32_t spare;
    Eq *eq;

    cites("page-request");
    g_assert_cmpint(wanted, >, 1000);
    g_assert_cmpint(pages_wanted(card), ==, wanted);
    assert_status(command_plain(card, HCA_CMD_NOP), OK);
    g_assert_false(command_has_ended(&create));
    pages_give(card, 1);
    g_assert_cmpint((int32_t)eq_expect(card->pages, HCA_EVENT_PAGES, 0), >, 0);
    pages_give(card, wanted - 1);
    assert_status(command_wait(&create), OK);
    command_read_output(&create, &key);

    cites("page-offer");
    eq = g_steal_pointer(&card->pages);
    assert_status(command_on(card, HCA_CMD_DESTROY_KEY, key.handle), OK);
    spare = -(int32_t)eq_expect(eq, HCA_EVENT_PAGES, 0);
    g_assert_cmpint(spare, >, 1000);
    g_assert_cmpuint(pages_take(card, spare)->count, ==, spare);
    g_assert_cmpuint(pages_query(card).held, ==, held + wanted - spare);
}

TEST(pages, go_to_the_command_that_waited_longest)
{
    Card *card = card_bring_up(card_probe(NULL));
    Command first = submit_large_key(card);
    int32_t wanted = eq_expect(card->pages, HCA_EVENT_PAGES, 0);
    Command later = submit_key(card, 4, 4 * GiB);

    cites("page-order");
    pages_give(card, wanted);
    g_assert_true(command_has_ended(&first));
    g_assert_false(command_has_ended(&later));
    assert_status(command_wait(&first), OK);
    assert_status(command_wait(&later), OK);
}

TEST(pages, that_a_command_counts_on_are_kept_for_it)
{
    Card *card = card_bring_up(card_probe(NULL));
    Command first = submit_large_key(card);
    int32_t wanted = eq_expect(card->pages, HCA_EVENT_PAGES, 0);
    Command later;

    cites("page-order");
    pages_give(card, wanted / 2);
    later = submit_key(card, 4, GiB);
    pages_give(card, wanted - wanted / 2);
    g_assert_true(command_has_ended(&first));
    assert_status(command_wait(&first), OK);
    assert_status(command_wait(&later), OK);
}

TEST(pages, refusal_spares_a_later_command_that_fits)
{
    Card *card = card_bring_up(card_probe(NULL));
    Command first = submit_large_key(card);
    Command later = submit_key(card, 4, HCA_PAGE_SIZE);

    cites("page-refusal");
    pages_give(card, 0);
    assert_status(command_wait(&first), NO_PAGES);
    assert_status(command_wait(&later), OK);
}

TEST(pages, request_refused)
{
    Card *card = card_bring_up(card_probe(NULL));
    uint64_t objects = card_property(card, "objects");
    Command create = submit_large_key(card);

    cites("page-refusal");
    eq_expect(card->pages, HCA_EVENT_PAGES, 0);
    pages_give(card, 0);
    assert_status(command_wait(&create), NO_PAGES);
    g_assert_cmpuint(card_property(card, "objects"), ==, objects);
    g_assert_cmpint(pages_wanted(card), <=, 0);
}

TEST(pages, nobody_to_ask)
{
    Card *card = card_bring_up(card_probe(NULL));
    Command create = submit_large_key(card);

    cites("page-refusal");
    eq_expect(card->pages, HCA_EVENT_PAGES, 0);
    destroy_eq(&card->pages);
    assert_status(command_wait(&create), NO_PAGES);
    create = submit_large_key(card);
    assert_status(command_wait(&create), NO_PAGES);
}

TEST(pages, waiting_slot_is_not_idle)
{
    Card *card = card_bring_up(card_probe(NULL));
    Command create = submit_large_key(card);

    command_submit(&create);
    expect_broken(card, "slot-owner");
    assert_status(command_wait(&create), OK);
}

TEST(pages, reset_while_a_command_waits)
{
    Card *card = card_bring_up(card_probe(NULL));
    Command create = submit_large_key(card);

    cites("reset-clears");
    eq_expect(card->pages, HCA_EVENT_PAGES, 0);
    card_function_reset(card);
    card_attach(card);
    card_bring_up(card);
    pages_give(card, HCA_MAX_PAGES_PER_COMMAND);
    g_assert_false(command_has_ended(&create));
}
