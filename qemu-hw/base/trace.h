/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Trace events that only the inside of the library can see. */
#ifndef HCA_BASE_TRACE_H
#define HCA_BASE_TRACE_H

#include "base/machine.h"

typedef struct HcaTracedFrame {
    const struct HcaFrame *frame;
    unsigned port;
    bool ethernet;
    bool on_cable;
    bool inbound;
} HcaTracedFrame;

struct HcaTracer {
    void (*command)(unsigned function, unsigned slot, const char *name,
                    unsigned opcode);
    void (*command_end)(unsigned function, unsigned slot, const char *name,
                        unsigned status);
    void (*doorbell)(unsigned function, uint64_t offset, uint64_t value);
    void (*frame)(const HcaTracedFrame *frame);
    void (*error)(unsigned function, unsigned qpn, const char *why);
    void (*fault)(unsigned id, const char *rule);
};

#define HCA_TRACE(machine, event, ...)             \
    do {                                           \
        if ((machine)->tracer) {                   \
            (machine)->tracer->event(__VA_ARGS__); \
        }                                          \
    } while (0)

#endif
