/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the fuzzers share. Each is one file, with the entry that libFuzzer
 * calls. */
#ifndef HCA_FUZZ_H
#define HCA_FUZZ_H

#include "driver/script.h"
#include "support/fake_machine.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);

typedef struct Script {
    const uint8_t *rest;
    size_t size;
} Script;

/* Any bytes are a script. False at its end. */
bool script_next(Script *script, Step *step, const uint8_t **data);
/* Lets time pass, but only for a bounded number of timers. */
void fuzz_wait(HcaMachine *m, uint32_t microseconds);

/* Saved state that is still well-formed, with one value changed. */
GBytes *fuzz_damage(GBytes *state, uint32_t choice);

#endif
