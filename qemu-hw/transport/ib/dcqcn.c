/* SPDX-License-Identifier: GPL-2.0-or-later */
/* DCQCN's cuts and increases, after Zhu and others (SIGCOMM 2015). */
#include "transport/ib/dcqcn.h"

/* A card's is some microseconds. A mark takes this long to return here. */
#define PERIOD (4 * HCA_MS)
#define ALPHA_ONE 1024
#define LOG_GAIN 4
#define FAST_RECOVERY_PERIODS 1
#define HYPER_INCREASE_PERIODS 64
/* As parts of the link's rate. */
#define LOG_INCREASE 13
#define LOG_HYPER_INCREASE 7
#define LOG_LOWEST_RATE 12

static void pass_period(HcaDcqcn *state, uint32_t link_rate)
{
    state->alpha -= state->alpha >> LOG_GAIN;
    if (++state->periods > FAST_RECOVERY_PERIODS) {
        state->target += link_rate >> (state->periods > HYPER_INCREASE_PERIODS
                                           ? LOG_HYPER_INCREASE
                                           : LOG_INCREASE);
    }
    state->rate = (state->rate + state->target) / 2;
    state->period_start += PERIOD;
}

/* It reaches the link's rate within 300 periods, which bounds the loop. */
void hca_dcqcn_recover(HcaDcqcn *state, int64_t now, uint32_t link_rate)
{
    while (state->rate && now - state->period_start >= PERIOD) {
        pass_period(state, link_rate);
        if (state->rate >= link_rate) {
            *state = (HcaDcqcn){ 0 };
        }
    }
}

void hca_dcqcn_take_cnp(HcaDcqcn *state, int64_t now, uint32_t link_rate)
{
    hca_dcqcn_recover(state, now, link_rate);
    if (!state->rate) {
        *state = (HcaDcqcn){ .rate = link_rate, .alpha = ALPHA_ONE };
    } else if (!state->periods) {
        return; /* the last cut has yet to show */
    }
    state->target = state->rate;
    state->rate -=
        (uint32_t)((uint64_t)state->rate * state->alpha / 2 / ALPHA_ONE);
    state->rate = MAX(state->rate, link_rate >> LOG_LOWEST_RATE);
    state->alpha += (ALPHA_ONE - state->alpha) >> LOG_GAIN;
    state->periods = 0;
    state->period_start = now;
}
