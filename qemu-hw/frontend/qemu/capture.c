/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The `capture` property, which starts and stops a packet capture. */
#include "qemu/osdep.h"

#include "frontend/qemu/capture.h"

#include "frontend/qemu/device.h"
#include "qapi/error.h"

static void record(HcaTap *tap, unsigned port, const HcaPacket *packet,
                   bool sent)
{
    HcaDeviceCapture *capture = container_of(tap, HcaDeviceCapture, tap);

    if (capture->file) {
        hca_capture_packet(capture->file, port - 1, packet);
    }
}

static void record_ethernet(HcaTap *tap, unsigned port, const HcaFrame *frame)
{
    HcaDeviceCapture *capture = container_of(tap, HcaDeviceCapture, tap);

    if (capture->file) {
        hca_capture_frame(capture->file, port - 1, frame);
    }
}

static HcaCapture *open_file(HcaDevice *hca, const char *path, GError **error)
{
    for (unsigned i = 0; i < hca->options.ports; i++) {
        if (hca->options.config.port_types[i] == HCA_PORT_INFINIBAND) {
            return hca_capture_open(&hca->machine->ops, path, error);
        }
    }
    return hca_capture_open_ethernet(&hca->machine->ops, path, error);
}

/* If it fails, the earlier capture goes on. */
static bool reopen_capture(HcaDevice *hca, const char *path, Error **errp)
{
    g_autoptr(GError) error = NULL;
    HcaCapture *file = NULL;

    if (path && *path) {
        file = open_file(hca, path, &error);
        if (!file) {
            error_setg(errp, "capture: %s", error->message);
            return false;
        }
    }
    hca_device_capture_stop(hca);
    hca->capture.file = file;
    return true;
}

bool hca_device_capture_start(HcaDevice *hca, Error **errp)
{
    hca->capture.tap.see = record;
    hca->capture.tap.see_ethernet = record_ethernet;
    return reopen_capture(hca, hca->capture.path, errp);
}

void hca_device_capture_stop(HcaDevice *hca)
{
    g_clear_pointer(&hca->capture.file, hca_capture_close);
}

static char *get_path(Object *object, Error **errp)
{
    const char *path = HCA(object)->capture.path;

    return g_strdup(path ? path : "");
}

static void set_path(Object *object, const char *path, Error **errp)
{
    HcaDevice *hca = HCA(object);

    HCA_ENTER(hca->machine);
    if (g_strcmp0(path, hca->capture.path) != 0 &&
        (!hca->adapter || reopen_capture(hca, path, errp))) {
        g_free(hca->capture.path);
        hca->capture.path = g_strdup(path);
    }
}

void hca_device_capture_add_property(ObjectClass *klass)
{
    object_class_property_add_str(klass, "capture", get_path, set_path);
    object_class_property_set_description(
        klass, "capture",
        "A pcap file for the ports' packets, or empty; can be set at run time");
}
