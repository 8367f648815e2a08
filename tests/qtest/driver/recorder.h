/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a test down as a script, if HCA_SEEDS is set. */
#ifndef HCA_QTEST_RECORDER_H
#define HCA_QTEST_RECORDER_H

#include "card.h"
#include "script.h"

/* The first card of a test chooses the machine that is recorded. */
void record_card(Card *card);

/*
 * These go around whatever makes a device act. Changes to memory before that
 * are the test's, and those until the end are the device's.
 */
void record_begin(const Card *card, Step step, const void *data);
void record_end(void);

#endif
