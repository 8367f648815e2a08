/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of a function's native interface, which all of its parts share. */
#ifndef HCA_NATIVE_STATE_H
#define HCA_NATIVE_STATE_H

#include "core/function.h"
#include "native/command_queue.h"
#include "native/doorbell.h"
#include "native/eq.h"
#include "native/pages.h"
#include "native/rules.h"
#include "native/send_wqe.h"

#include <hca/registers.h>

typedef struct HcaHealth {
    enum hca_health_syndrome syndrome;
    uint32_t detail;
    int64_t time;
    int64_t stalled_at; /* when a fault stopped the counter, or 0 */
} HcaHealth;

struct HcaNative {
    HcaFunction function;
    HcaBus *bus; /* function.bus is this one, unless the function is cut off */
    unsigned vectors;
    HcaTask *clean_up; /* after a failure */

    enum hca_function_state state;
    HcaHealth health;
    HcaRuleLog rules;
    HcaCommandQueue commands;
    HcaPages pages;
    HcaDoorbells doorbells;
    HcaEq *eqs[HCA_MAX_EQS + 1]; /* by number */
    HcaSendCopy send_copy;
};

/* Stops all DMA at once, and destroys the objects once the core has returned.
 */
void hca_native_fail(HcaNative *native, enum hca_health_syndrome syndrome,
                     uint32_t detail);
/* The part of that which a function needs again when it is loaded as FAILED. */
void hca_native_cut_off(HcaNative *native);
/* Destroys every object, without DMA, and stops the function. */
void hca_native_stop(HcaNative *native);

static inline HcaNative *hca_native_of(const HcaObject *object)
{
    return HCA_CONTAINER(object->function, HcaNative, function);
}

static inline int64_t hca_native_clock(const HcaNative *native)
{
    return hca_now(native->function.adapter->machine);
}

static inline bool hca_native_read(HcaNative *native, uint64_t address,
                                   void *data, size_t length)
{
    HcaBus *bus = native->function.bus;

    return bus->read(bus, address, data, length);
}

static inline bool hca_native_write(HcaNative *native, uint64_t address,
                                    const void *data, size_t length)
{
    HcaBus *bus = native->function.bus;

    return bus->write(bus, address, data, length);
}

/* Writes the last byte, which hands the data over, after all that went before.
 */
bool hca_native_publish(HcaNative *native, uint64_t address, const void *data,
                        size_t length);

#endif
