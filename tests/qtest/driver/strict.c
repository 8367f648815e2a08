/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "strict.h"

#define RNR_FOR_EVER 7

Card *strict_card(const char *more)
{
    /* Saving settles all that strict mode has put off. */
    vm_forgo_reloads();
    return card_new(test_format(STRICT "%s", more));
}

Pair strict_pair(void)
{
    Card *card = strict_card("");
    Pair p = pair_between(card, card, HCA_QP_RC);

    p.a->attributes.rnr_retries = RNR_FOR_EVER;
    qp_connect(p.a, p.b);
    return p;
}

unsigned cq_pending(const Cq *cq)
{
    uint32_t entries = 1U << cq->ring.shape.log_entries;
    uint32_t count = cq->ring.count;

    for (; count - cq->ring.count < entries; count++) {
        const struct hca_cqe *cqe = ring_entry(&cq->ring, count);

        if (qatomic_read(&cqe->owner) !=
            (HCA_ENTRY_VALID | (count & entries ? HCA_ENTRY_PHASE : 0))) {
            break;
        }
    }
    return count - cq->ring.count;
}

void await_received(Qp *qp, uint32_t length)
{
    STEP_UNTIL(qp->card, cq_pending(qp->recv_cq));
    expect_received(qp, length);
}

QDict *assert_finding(Card *card, uint32_t qpn, const char *kind,
                      const char *pattern)
{
    QDict *row = shown_row(card, "findings", NULL, NULL);
    const char *why = qdict_get_str(row, "why");

    assert_cell(row, "finding", kind);
    assert_number(row, "qp", qpn);
    if (!g_pattern_match_simple(pattern, why)) {
        g_error("\"%s\" does not match \"%s\"", why, pattern);
    }
    return row;
}
