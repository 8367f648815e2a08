/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Firmware in the style of mlx5, for a model that wants it: a queue of commands
 * in guest memory, pages that the driver lends, and the commands that bring a
 * function up. Such a model's struct starts with an HcaFirmware.
 */
#ifndef HCA_MODEL_COMMON_FIRMWARE_FIRMWARE_H
#define HCA_MODEL_COMMON_FIRMWARE_FIRMWARE_H

#include "model/common/firmware/command_queue.h"
#include "model/common/firmware/pages.h"
#include "model/common/host.h"

typedef struct HcaFirmware {
    HcaHost host;
    const HcaCommandFormat *format;
    HcaCommandQueue commands;
    HcaPages pages;
} HcaFirmware;

/* Saved state: before the model's SRQs and QPs, and after them. */
extern const HcaStateField hca_firmware_opening_fields[];
extern const HcaStateField hca_firmware_closing_fields[];

/* For the hooks of HcaModel, with hca_pages_held(). */
void hca_firmware_init(HcaHost *host, const HcaCommandFormat *format);
void hca_firmware_reset(HcaHost *host);
void hca_firmware_fini(HcaHost *host);

/* The commands that move a function between its states. */
void hca_enable_function(HcaCommand *command);
void hca_disable_function(HcaCommand *command);
/* With the size of its doorbell pages. */
void hca_init_function(HcaCommand *command, unsigned log_size);
void hca_teardown_function(HcaCommand *command);

static inline HcaFirmware *hca_firmware(const HcaHost *host)
{
    return (HcaFirmware *)host;
}

#endif
