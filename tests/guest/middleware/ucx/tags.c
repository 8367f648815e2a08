/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Each round has one message of each length. Pairs of them share a tag, so a
 * match in the wrong order shows as a wrong payload.
 */
#include "tags.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "../../common/pattern.h"
#include "../../common/util.h"
#include "layer.h"
#include "peer.h"
#include "worker.h"

#define ROUNDS 12
#define SLOT (512 * KIB)
#define MESSAGES ARRAY_SIZE(lengths)

/* From what fits into a request, to what needs a rendezvous. */
static const size_t lengths[] = { 0,    9,     200,   1500,   4080,
                                  9001, 40000, 70001, 300001, SLOT - 1 };
static const ucp_request_param_t plain;

/* When the receives are posted: before the sends, after them, or meanwhile. */
typedef enum Order {
    EXPECTED,
    UNEXPECTED,
    RACING,
    ORDERS,
} Order;

static void post_all(bool sends, uint8_t *slots, unsigned round,
                     void **requests)
{
    for (size_t i = 0; i < MESSAGES; i++) {
        ucp_tag_t tag = (ucp_tag_t)round << 32 | i / 2;
        uint8_t *slot = slots + i * SLOT;

        if (sends) {
            pattern_fill(slot, lengths[i], round * MESSAGES + i, 0);
            requests[i] = ucp_tag_send_nbx(ep, slot, lengths[i], tag, &plain);
        } else {
            memset(slot, 0, lengths[i] + 1);
            requests[i] =
                ucp_tag_recv_nbx(worker, slot, SLOT, tag, UINT64_MAX, &plain);
        }
    }
}

static void check_all(const uint8_t *slots, unsigned round)
{
    for (size_t i = 0; i < MESSAGES; i++) {
        const uint8_t *slot = slots + i * SLOT;
        size_t equal = pattern_match(slot, lengths[i], round * MESSAGES + i, 0);

        if (equal != lengths[i] || slot[lengths[i]]) {
            fail("round %u: the message of %zu bytes differs at byte %zu",
                 round, lengths[i], equal);
        }
    }
}

void test_tags(bool sends)
{
    uint8_t *slots = map_pages(MESSAGES * SLOT, MAP_PRIVATE);
    void *requests[MESSAGES];

    worker_open(UCP_FEATURE_TAG);
    for (unsigned round = 0; round < ROUNDS; round++) {
        Order order = round % ORDERS;
        bool first = order != RACING && sends == (order == UNEXPECTED);

        if (first) {
            post_all(sends, slots, round, requests);
        }
        peer_meet(worker_progress);
        if (!first) {
            post_all(sends, slots, round, requests);
        }
        for (size_t i = 0; i < MESSAGES; i++) {
            WAIT(requests[i]);
        }
        if (!sends) {
            check_all(slots, round);
        }
        peer_meet(worker_progress);
    }
    WAIT(ucp_ep_close_nbx(ep, &plain));
    peer_meet(worker_progress);
    worker_close();
    if (sends) {
        printf("all equal: %zu tagged messages\n", ROUNDS * MESSAGES);
    }
}
