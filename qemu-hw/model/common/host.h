/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * HcaHost, the host interface of one PCI function: its state, health, doorbell
 * pages and EQs. Each model's struct starts with one.
 */
#ifndef HCA_MODEL_COMMON_HOST_H
#define HCA_MODEL_COMMON_HOST_H

#include "function/function.h"
#include "model/common/doorbell.h"
#include "model/common/eq.h"
#include "model/common/rules.h"

/* The health counter advances at least this often. */
#define HCA_HEALTH_PERIOD_MS 100
/* The device clock counts nanoseconds. */
#define HCA_CLOCK_KHZ 1000000
/* 4.096 us << 15: a busy host delays acknowledgements far more than a card. */
#define HCA_ACK_DELAY 15

/* Small, as each function has its own and saved state holds it. */
#define HCA_DEVICE_MEMORY_SIZE (1U << 20)

typedef struct HcaHealth {
    HcaFailure syndrome;
    uint32_t detail;
    int64_t time;
    int64_t stalled_at; /* when a fault stopped the counter, or 0 */
} HcaHealth;

struct HcaHost {
    HcaFunction function;
    HcaBus *bus; /* function.bus is this one, unless the function is cut off */
    unsigned vectors;
    HcaTask *clean_up; /* after a failure */

    HcaFunctionState state;
    HcaHealth health;
    HcaRuleLog rules;
    HcaDoorbells doorbells;
    /*
     * The guest started on a release that had doorbell pages in the place of
     * the memory window. A front end hides it then, and ends that at a reset.
     */
    bool hides_memory_window;
    HcaEq *eqs[HCA_MAX_EQS + 1]; /* by number */
};

/*
 * See hca_slot_of() for `slot`. `device_memory` is NULL, or
 * has the size of the model's memory window or else HCA_DEVICE_MEMORY_SIZE.
 */
HcaHost *hca_host_new(HcaAdapter *adapter, unsigned slot, HcaBus *bus,
                      unsigned vectors, uint8_t *device_memory);
void hca_host_free(HcaHost *host);
/* A function-level reset. It starts no DMA. */
void hca_host_reset(HcaHost *host);
uint64_t hca_host_objects(const HcaHost *host);
bool hca_host_shows_memory_window(const HcaHost *host);
/* 0 in a model that takes none. */
uint64_t hca_host_firmware_pages(const HcaHost *host);
void hca_host_destroy_each(HcaHost *host, HcaKind kind,
                           HcaResult (*destroy)(HcaObject *object));
/* It stands still while the function is failed or stalled. */
uint32_t hca_host_health_counter(const HcaHost *host);

/*
 * Stops all DMA at once, and destroys the objects once the core has returned.
 */
void hca_host_fail(HcaHost *host, HcaFailure syndrome, uint32_t detail);
/* The part of that which a function needs again when it is loaded as FAILED. */
void hca_host_disable_dma(HcaHost *host);
/* Destroys every object, without DMA, and stops the function. */
void hca_host_stop(HcaHost *host);

static inline HcaHost *hca_function_host(HcaFunction *function)
{
    return HCA_CONTAINER(function, HcaHost, function);
}

static inline HcaHost *hca_host_of(const HcaObject *object)
{
    return hca_function_host(object->function);
}

static inline const HcaModel *hca_host_model(const HcaHost *host)
{
    return host->function.adapter->config.model;
}

static inline int64_t hca_host_clock(const HcaHost *host)
{
    return hca_now(host->function.adapter->machine);
}

static inline bool hca_host_read(HcaHost *host, uint64_t address, void *data,
                                 size_t length)
{
    HcaBus *bus = host->function.bus;

    return bus->read(bus, address, data, length);
}

static inline bool hca_host_write(HcaHost *host, uint64_t address,
                                  const void *data, size_t length)
{
    HcaBus *bus = host->function.bus;

    return bus->write(bus, address, data, length);
}

static inline bool hca_host_can_write(HcaHost *host, uint64_t address,
                                      size_t length)
{
    HcaBus *bus = host->function.bus;

    return bus->can_write(bus, address, length);
}

#endif
