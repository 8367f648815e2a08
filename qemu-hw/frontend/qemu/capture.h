/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The `capture` property. */
#ifndef HCA_FRONTEND_QEMU_CAPTURE_H
#define HCA_FRONTEND_QEMU_CAPTURE_H

#include "link/capture.h"
#include "mad/node.h"
#include "qom/object.h"

struct HcaDevice;

typedef struct HcaDeviceCapture {
    char *path;
    HcaCapture *file; /* NULL while it is off */
    HcaTap tap;       /* for each port */
} HcaDeviceCapture;

void hca_device_capture_add_property(ObjectClass *klass);
/* Once the device has its machine. */
bool hca_device_capture_start(struct HcaDevice *hca, Error **errp);
void hca_device_capture_stop(struct HcaDevice *hca);

#endif
