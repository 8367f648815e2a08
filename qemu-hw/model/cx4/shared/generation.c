/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cards that the property device-id can name. */
#include "model/cx4/shared/state.h"

static const HcaCx4Generation generations[] = {
    { 0x1013, 0x1014, 0x209, 12 }, /* ConnectX-4 */
    { 0x1015, 0x1016, 0x20b, 14 }, /* 4 Lx */
    { 0x1017, 0x1018, 0x20d, 16 }, /* 5 */
    { 0x1019, 0x101a, 0x20d, 16 }, /* 5 Ex */
    { 0x101b, 0x101c, 0x20f, 20 }, /* 6 */
    { 0x101d, 0x101e, 0x212, 22 }, /* 6 Dx */
    { 0x101f, 0x101e, 0x216, 26 }, /* 6 Lx */
    { 0x1021, 0x101e, 0x218, 28 }, /* 7 */
};

const HcaCx4Generation *hca_cx4_generation(const HcaConfig *config)
{
    for (size_t i = 0; i < G_N_ELEMENTS(generations); i++) {
        if (!config->device_id ||
            config->device_id == generations[i].device_id) {
            return &generations[i];
        }
    }
    return NULL;
}
