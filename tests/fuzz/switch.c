/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Two switches and their adapters, under any frames and any MADs. */
#include "fuzz.h"
#include "support/rig.h"

#include <string.h>

static void send_frame(Rig *r, const Step *step, const uint8_t *data)
{
    HcaLink *link = r->hosts[A + step->target % D].port->link;
    RigFrame given = { 0 };
    size_t shown = MIN(step->length, sizeof(given));
    HcaFrame frame = { .payload_length = step->where % (HCA_MAX_BURST + 1) };
    uint8_t *room = hca_link_reserve(link, frame.payload_length, false);

    if (!room) {
        return;
    }
    memcpy(&given, data, shown);
    frame.burst_mtu = given.burst_mtu;
    frame.header_length = MIN(given.header_length, HCA_MAX_HEADER);
    memcpy(frame.header, given.header, sizeof(frame.header));
    memcpy(room, data + shown, MIN(step->length - shown, frame.payload_length));
    frame.payload = room;
    hca_link_commit(link, &frame);
    hca_link_flush(link);
}

static void act(Rig *r, const Step *step, const uint8_t *data)
{
    RigNode node = A + step->target % RIGHT;
    HcaLink *link = r->hosts[A + step->target % D].port->link;

    if (step->kind == STEP_FRAME) {
        send_frame(r, step, data);
    } else if (step->kind == STEP_CONTROL) {
        memcpy(r->mad, data, MIN(step->length, sizeof(r->mad)));
        hca_port_process_mad(rig_port(r, node, node < LEFT), r->mad, A,
                             !step->where);
    } else if (step->kind == STEP_WAIT) {
        fuzz_wait(r->m, step->where);
    } else if (step->kind == STEP_MASTER) {
        hca_link_set_held(link, step->where % 2);
    } else if (step->kind == STEP_RESET) {
        hca_port_set_enabled(r->hosts[A + step->target % D].port,
                             step->where % 2);
    } else if (step->kind == STEP_SHOW) {
        g_free(hca_fabric_draw(r->fabric));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    Script script = { input, size };
    const uint8_t *data;
    Rig r = { 0 };
    Step step;

    rig_set_up(&r, NULL);
    for (RigNode host = A; host <= D; host++) {
        r.hosts[host].takes_any_payload = true;
    }
    while (script_next(&script, &step, &data)) {
        act(&r, &step, data);
        if (!(step.target & SCRIPT_HURRIES)) {
            fake_machine_run(r.m);
        }
    }
    fuzz_wait(r.m, 1000);
    rig_tear_down(&r, NULL);
    return 0;
}
