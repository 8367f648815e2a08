/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Passes the library's trace points to QEMU's tracing. */
#include "qemu/osdep.h"

#include "frontend/qemu/function.h"
#include "frontend/qemu/trace.h"

#include "control/names.h"
#include "control/summary.h"
#include "hw/pci/pcie_sriov.h"

#include <trace-hca.h>

static void command_end(unsigned function, unsigned slot, const char *name,
                        unsigned status)
{
    trace_hca_command_end(function, slot, name,
                          status ? hca_name_of(hca_command_status_names, status)
                                 : "ok");
}

static void frame(const HcaTracedFrame *traced)
{
    const char *way = traced->on_cable ? "cable" : "loopback";

    if (traced->inbound
            ? trace_event_get_state_backends(TRACE_HCA_PACKET_RECEIVE)
            : trace_event_get_state_backends(TRACE_HCA_PACKET_SEND)) {
        g_autofree char *summary =
            hca_frame_summary(traced->frame, traced->ethernet);

        (traced->inbound ? trace_hca_packet_receive
                         : trace_hca_packet_send)(traced->port, way, summary);
    }
}

const HcaTracer hca_qemu_tracer = {
    .command = trace_hca_command,
    .command_end = command_end,
    .doorbell = trace_hca_doorbell,
    .frame = frame,
    .error = trace_hca_error,
    .fault = trace_hca_fault,
};

void hca_trace_interrupt(PCIDevice *function, unsigned vector)
{
    trace_hca_interrupt(hca_pci_function_index(function), vector);
}
