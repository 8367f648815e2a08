/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An adapter's properties, through the QMP socket of its QEMU. */
#ifndef HCA_CTL_MONITOR_H
#define HCA_CTL_MONITOR_H

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

typedef enum CtlError {
    CTL_USAGE,
    CTL_UNREACHABLE,
    CTL_NO_ADAPTER,
    CTL_REFUSED,
} CtlError;

#define CTL_ERROR g_quark_from_static_string("hca-ctl")
#define FAIL(error, code, ...) \
    (g_set_error(error, CTL_ERROR, code, __VA_ARGS__), false)

typedef struct Monitor Monitor;

#define MAX_RAILS 8
/* Stands for an adapter whose id names no rail. */
#define NO_RAIL 0

/* 1 for hca0, hca_0 and mlx5_0. */
unsigned rail_of(const char *id);

static inline bool rail_is_among(unsigned rail, const char *device)
{
    return !device || rail_of(device) == rail;
}

/* `device` is an id, or NULL for all rails, or the machine's only adapter. */
Monitor *monitor_open(const char *socket, const char *device, GError **error);
/* Chooses the adapter to get and set. False if that rail has none. */
bool monitor_choose(Monitor *monitor, unsigned rail);
void monitor_close(Monitor *monitor);

json_t *monitor_get(Monitor *monitor, const char *property, GError **error);
bool monitor_set(Monitor *monitor, const char *property, const char *value,
                 GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Monitor, monitor_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

#endif
