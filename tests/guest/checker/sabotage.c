/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Deliberate faults, to show that the checks can fail. */
#include "round.h"

/* The first send with a payload; a plan always ends with one. */
static unsigned find_victim(const Plan *plan)
{
    unsigned index = 0;

    while (plan->messages[index].op->effect != EFFECT_SEND ||
           !plan->messages[index].length) {
        index++;
    }
    return index;
}

void sabotage_round(Round *round)
{
    const Arena *arena = &round->endpoint->arena;
    Requester *requester = &round->requester;
    unsigned sent = find_victim(&requester->plan);
    const Buffer *source = &requester->buffers[sent];
    const Buffer *sink =
        &round->responder.receives[find_victim(&round->responder.plan)];

    switch (round->endpoint->options->sabotage) {
    case SABOTAGE_PAYLOAD:
        *buffer_byte(arena, source, source->length / 2) ^= 1;
        break;
    case SABOTAGE_GUARD:
        *buffer_byte(arena, sink, sink->length) ^= 1;
        break;
    case SABOTAGE_DROP:
        /* No link of this number is ever served. */
        requester->plan.messages[sent].link = MAX_LINKS;
        break;
    default:
        break;
    }
}
