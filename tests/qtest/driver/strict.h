/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adapters in strict mode, which do nothing unless the clock is stepped. */
#ifndef HCA_QTEST_STRICT_H
#define HCA_QTEST_STRICT_H

#include "control.h"
#include "driver.h"

#define STRICT "strict=on,strict-seed=1"
#define POISON 0xdb

/* On a machine of its own. `more` is further properties, after a comma. */
Card *strict_card(const char *more);
/* Two RC QPs in RTS, on one such card. */
Pair strict_pair(void);

/* Steps the clock until the condition holds, which must take under a second. */
#define STEP_UNTIL(card, condition)                                 \
    for (int64_t passed = 0; !(condition); passed += STRICT_STEP) { \
        g_assert_cmpint(passed, <, SECOND);                         \
        vm_step((card)->vm, STRICT_STEP);                           \
    }
#define STRICT_STEP (500 * MICROSECOND)

/* How many completions there are to take. */
unsigned cq_pending(const Cq *cq);
/* Steps the clock until the request's completion is there, and takes it. */
#define await_done(qp, name)                               \
    do {                                                   \
        STEP_UNTIL((qp)->card, cq_pending((qp)->send_cq)); \
        expect_done(qp, name);                             \
    } while (0)
void await_received(Qp *qp, uint32_t length);

/* The latest finding must be of this kind, and its cause must match. */
QDict *assert_finding(Card *card, uint32_t qpn, const char *kind,
                      const char *pattern);
#define assert_findings(card, count) \
    g_assert_cmpuint(count_rows(card, "findings"), ==, count)

#endif
