/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tables of words for numbers. */
#ifndef HCA_BASE_NAMES_H
#define HCA_BASE_NAMES_H

#include "base/machine.h"

/* A table of these ends with a row that has no name. */
typedef struct HcaName {
    const char *name;
    uint32_t value;
} HcaName;

/* Neither case nor the choice between - and _ matters. NULL if it is absent. */
const HcaName *hca_name_find(const HcaName *table, const char *word);
/* "unknown" if it has none. */
const char *hca_name_of(const HcaName *table, uint32_t value);
/* As "a, b or c", for the caller to free. */
char *hca_names_list(const HcaName *table);
bool hca_words_equal(const char *a, const char *b);

#endif
