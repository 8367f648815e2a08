/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One-sided operations on the peer's buffer, by either of UCX's interfaces. */
#ifndef UCX_LAYER_H
#define UCX_LAYER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <uct/api/uct.h>

typedef struct Atomic {
    uct_atomic_op_t op;
    size_t size; /* 4 or 8 */
    bool fetches;
    uint64_t operand;
    uint64_t compare;
} Atomic;

/*
 * `offset` is a place in the peer's buffer. Puts and gets use the same place
 * in the local one. Only gets and atomics that fetch wait for their end.
 */
typedef struct Layer {
    void (*open)(uint8_t *buffer, size_t size, char **arguments);
    bool (*offers)(const Atomic *atomic);
    void (*put)(size_t offset, size_t length);
    void (*get)(size_t offset, size_t length);
    uint64_t (*atomic)(size_t offset, const Atomic *atomic);
    void (*fence)(void);
    /* Returns once all operations have reached the peer's memory. */
    void (*flush)(void);
    void (*progress)(void);
    void (*disconnect)(void);
    void (*close)(void);
} Layer;

extern const Layer uct_layer;
extern const Layer ucp_layer;

/* For calls that return a status, which must not be an error. */
#define UCX(call) check_status(call, #call)
ucs_status_t check_status(ucs_status_t status, const char *call);

#endif
