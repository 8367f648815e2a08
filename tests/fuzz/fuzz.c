/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fuzz.h"

#include "base/snapshot.h"
#include "support/mutation.h"

#include <string.h>

#define MOST_TIMERS 200

bool script_next(Script *script, Step *step, const uint8_t **data)
{
    if (script->size < sizeof(*step)) {
        return false;
    }
    memcpy(step, script->rest, sizeof(*step));
    step->kind %= STEP_KINDS;
    step->length = (uint16_t)MIN(step->length, script->size - sizeof(*step));
    *data = script->rest + sizeof(*step);
    script->rest = *data + step->length;
    script->size -= sizeof(*step) + step->length;
    return true;
}

void fuzz_wait(HcaMachine *m, uint32_t microseconds)
{
    int64_t end = hca_now(m) + microseconds * HCA_US;

    for (unsigned i = 0; i < MOST_TIMERS && hca_now(m) < end; i++) {
        int64_t next = fake_machine_next_deadline(m);

        fake_machine_advance(m, (next < 0 ? end : MIN(next, end)) - hca_now(m));
    }
}

GBytes *fuzz_damage(GBytes *state, uint32_t choice)
{
    g_autoptr(GVariant) record = hca_snapshot_open(state, NULL);
    g_autoptr(GString) where = g_string_new("");
    g_autoptr(GVariant) changed =
        mutate(record, choice / MUTATIONS % mutation_places(record),
               choice % MUTATIONS, where);

    return hca_snapshot_seal(changed);
}
