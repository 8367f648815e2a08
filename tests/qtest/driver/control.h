/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The host's side: injecting faults and looking inside, through QMP. */
#ifndef HCA_QTEST_CONTROL_H
#define HCA_QTEST_CONTROL_H

#include "card.h"
#include "qobject/qdict.h"
#include "qp.h"

/* The rules must be accepted. They are cleared when the test ends. */
void inject(Card *card, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* NULL if the rules were accepted. */
const char *rule_refusal(Card *card, const char *property, const char *rules);

void set_strict(Card *card, bool on);

size_t count_rows(Card *card, const char *view);
/* The last row whose column has this value; with NULL, the last of all. */
QDict *shown_row(Card *card, const char *view, const char *column,
                 const char *value);
/* The latest error of that name must have a cause that matches. */
void assert_why(const Qp *qp, const char *error, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* Of the latest fault. */
uint64_t fault_hits(Card *card);

#define assert_cell(row, column, text) \
    g_assert_cmpstr(qdict_get_try_str(row, column), ==, text)
#define assert_number(row, column, number) \
    g_assert_cmpint(qdict_get_try_int(row, column, -1), ==, number)

#endif
