/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The counters of transport events. */
#include "driver/driver.h"

#include <hca/counters.h>

static uint8_t query(Card *card, uint8_t port, uint8_t set,
                     struct hca_counters *counters)
{
    struct hca_query_counters input = { .port = port, .set = set };

    return command(card, HCA_CMD_QUERY_COUNTERS, &input, sizeof(input),
                   counters, sizeof(*counters));
}

static uint8_t bind_to(Card *card, uint32_t qp, uint8_t set)
{
    struct hca_bind_counters input = { .qp = qp, .set = set };

    return command_in(card, HCA_CMD_BIND_COUNTERS, &input);
}

/* Those that are not zero, as "name=value" in the device's order. */
static const char *counted(Card *card, uint8_t set)
{
    struct hca_counter_names list;
    struct hca_counters counters;
    const char *text = "";

    assert_status(command(card, HCA_CMD_QUERY_COUNTER_NAMES, NULL, 0, &list,
                          sizeof(list)),
                  OK);
    assert_status(query(card, 1, set, &counters), OK);
    for (unsigned i = 0; i < HCA_MAX_COUNTERS; i++) {
        if (counters.values[i]) {
            text =
                test_format("%s%s%s=%u", text, *text ? " " : "",
                            list.names[i].text, (unsigned)counters.values[i]);
        }
    }
    return text;
}

static void write_once(Pair *p)
{
    assert_reaches(p, remote(p->at_b, 0), 9000, p->at_b, 0);
}

TEST(counter, names_differ)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    struct hca_counter_names list;

    cites("counter-names");
    assert_status(command(card_new(NULL), HCA_CMD_QUERY_COUNTER_NAMES, NULL, 0,
                          &list, sizeof(list)),
                  OK);
    for (unsigned i = 0; i < HCA_MAX_COUNTERS && *list.names[i].text; i++) {
        g_assert_true(g_hash_table_add(seen, list.names[i].text));
    }
    g_assert_true(g_hash_table_contains(seen, "req_cqe_flush_error"));
}

TEST(counter, requests_and_errors)
{
    Pair p = pair_new(HCA_QP_RC);
    struct hca_wqe_remote nowhere = remote(p.at_b, 0);

    write_once(&p);
    post(p.a, READ, .sge = { sge(p.at_a, 0, 0) }, .remote = remote(p.at_b, 0));
    expect_done(p.a, READ);
    nowhere.key ^= 1;
    assert_denied(&p, nowhere, 8);
    g_assert_cmpstr(counted(p.a->card, 0), ==,
                    "req_remote_access_errors=1 req_cqe_error=1");
    g_assert_cmpstr(
        counted(p.b->card, 0), ==,
        "rx_write_requests=1 rx_read_requests=1 resp_remote_access_errors=1");
}

TEST(counter, receiver_not_ready)
{
    Pair p = pair_unconnected(HCA_QP_RC);

    p.a->attributes.rnr_retries = 0;
    qp_connect(p.a, p.b);
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 8) });
    expect_send_error(p.a, RNR_RETRIES_EXCEEDED);
    post_recv(p.a, sge(p.at_a, 0, 8));
    vm_run_for(p.a->card->vm, 20 * MILLISECOND);
    expect_recv_error(p.a, FLUSHED);
    g_assert_cmpstr(counted(p.a->card, 0), ==,
                    "resp_cqe_error=1 resp_cqe_flush_error=1 "
                    "rnr_nak_retry_err=1 req_rnr_retries_exceeded=1 "
                    "req_cqe_error=1");
    g_assert_cmpstr(counted(p.b->card, 0), ==, "out_of_buffer=1");
}

TEST(counter, sets)
{
    Pair p = pair_new(HCA_QP_RC);
    Card *card = p.b->card;
    uint8_t last = HCA_COUNTER_SETS - 1;
    struct hca_counters counters;

    cites("counter-sets");
    assert_status(bind_to(card, p.b->handle, last), OK);
    write_once(&p);
    write_once(&p);
    assert_status(bind_to(card, p.b->handle, 0), OK);
    write_once(&p);
    g_assert_cmpstr(counted(card, last), ==, "rx_write_requests=2");
    g_assert_cmpstr(counted(card, 0), ==, "rx_write_requests=1");

    assert_status(bind_to(card, p.b->handle, last + 1), BAD_PARAMETER);
    assert_status(query(card, 1, last + 1, &counters), BAD_PARAMETER);
    assert_status(query(card, 0, 0, &counters), BAD_PARAMETER);
    assert_status(query(card, 2, 0, &counters), BAD_PARAMETER);

    card_function_reset(card);
    card_attach(card);
    card_bring_up(card);
    g_assert_cmpstr(counted(card, last), ==, "");
}
