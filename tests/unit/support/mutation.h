/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saved state that is well-formed, and has one value changed. */
#ifndef HCA_TEST_MUTATION_H
#define HCA_TEST_MUTATION_H

#include <glib.h>

#define MUTATIONS 10

/* The numbers, arrays and lists in it. */
unsigned mutation_places(GVariant *record);
/* `how` is below MUTATIONS. `where` gains a description. */
GVariant *mutate(GVariant *record, unsigned place, unsigned how,
                 GString *where);

#endif
