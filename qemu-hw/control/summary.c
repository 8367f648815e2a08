/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Describes a frame in one line, for traces. */
#include "control/summary.h"

#include "control/names.h"
#include "fault/frame.h"

char *hca_frame_summary(const HcaFrame *frame, bool ethernet)
{
    GString *line = g_string_new(NULL);
    HcaTraits traits = { 0 };
    const uint32_t *values = traits.values;
    HcaFrameView view;

    hca_frame_view(&view, frame, ethernet);
    hca_frame_traits(&view, 0, &traits);
    if (!view.has_packet) {
        g_string_printf(
            line, "%s frame of %u bytes",
            hca_name_of(hca_protocol_names, values[HCA_TRAIT_PROTOCOL]),
            frame->header_length + frame->payload_length);
        return g_string_free(line, FALSE);
    }
    g_string_printf(line, "%s to QP %u psn %u bytes %u packets %u",
                    hca_name_of(hca_packet_names, values[HCA_TRAIT_OPCODE]),
                    view.packet.dest_qpn, view.packet.psn, view.packet.length,
                    view.count);
    if (!ethernet) {
        g_string_append_printf(line, " slid %u dlid %u", view.packet.slid,
                               view.packet.dlid);
    }
    if (hca_has_trait(&traits, HCA_TRAIT_CLASS)) {
        g_string_append_printf(line, " class 0x%02x attribute 0x%04x",
                               values[HCA_TRAIT_CLASS],
                               values[HCA_TRAIT_ATTRIBUTE]);
    }
    return g_string_free(line, FALSE);
}
