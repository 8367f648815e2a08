/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An RNIC whose peer says anything: in TCP's headers, in MPA and in FPDUs. */
#include "fuzz.h"
#include "support/iwarp_peer.h"

#include <string.h>

#define MOST_POSTS 64

static const uint8_t *changes;
static size_t changes_length;

static void tamper(uint8_t *segment, uint32_t length)
{
    for (size_t i = 0; i + 1 < changes_length; i += 2) {
        /* Not the header's length, nor the ports that replies must have. */
        size_t at = 4 + changes[i] % (MIN(length, 32) - 4);

        segment[at] ^= at == 12 ? 0 : changes[i + 1];
    }
    changes_length = 0;
}

/* Unless `where` is odd, FPDUs get their CRCs, so that they are looked into. */
static void say(Peer *peer, const Step *step, const uint8_t *data)
{
    size_t length = MIN(step->length, peer->tcp.mss);
    g_autofree uint8_t *bytes = g_memdup2(data, length);

    for (size_t at = 0, size; step->where % 2 == 0 && at + 2 <= length;
         at += size) {
        size = fpdu_size(bytes + at);
        if (at + size <= length) {
            fpdu_seal(bytes + at);
        }
    }
    if (length && peer->tcp.state == HCA_TCP_OPEN &&
        hca_tcp_has_room(&peer->tcp)) {
        peer_write(peer, bytes, length);
    }
}

static void take_call(Peer *peer)
{
    if (!peer->connection &&
        hca_listener_take(peer->listener, &peer->connection) == HCA_OK &&
        peer->connection) {
        hca_connection_accept(peer->connection, &peer->side.qp,
                              &(HcaOffer){ .ird = 2, .ord = 2 });
    }
}

static void post(Side *side, uint32_t choice)
{
    static const HcaWorkOpcode opcodes[] = { HCA_WORK_SEND, HCA_WORK_WRITE,
                                             HCA_WORK_READ };
    HcaScatter data = side_scatter(side, 0, choice / 4 % 20000, 1);

    if (choice % 4 == G_N_ELEMENTS(opcodes)) {
        side_post_recv(side, data);
    } else if (side->sends->len < MOST_POSTS) {
        side_post(side, (HcaSendWork){ .opcode = opcodes[choice % 4],
                                       .signaled = true,
                                       .data = data });
    }
}

static void open_connection(Peer *peer, uint32_t how)
{
    if (how) {
        peer_be_called(peer, (HcaOffer){ .revision = 1 + how % 2,
                                         .peer_to_peer = how % 4 == 3,
                                         .ird = 2,
                                         .ord = 2 });
    } else {
        peer_call(peer);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    g_autoptr(Peer) peer = peer_new();
    Script script = { input, size };
    bool opened = false;
    const uint8_t *data;
    Step step;

    changes_length = 0;
    peer->tamper = tamper;
    while (script_next(&script, &step, &data)) {
        if (step.kind == STEP_PLUG && !opened) {
            opened = true;
            open_connection(peer, step.where);
        } else if (step.kind == STEP_FRAME) {
            say(peer, &step, data);
        } else if (step.kind == STEP_CONTROL) {
            take_call(peer);
        } else if (step.kind == STEP_DOORBELL) {
            post(&peer->side, step.where);
        } else if (step.kind == STEP_TAMPER) {
            changes = data;
            changes_length = step.length;
        } else if (step.kind == STEP_WAIT) {
            fuzz_wait(peer->m, step.where);
        } else if (step.kind == STEP_RESET && peer->tcp.state == HCA_TCP_OPEN) {
            hca_tcp_shut(&peer->tcp);
        }
        fake_machine_run(peer->m);
    }
    fuzz_wait(peer->m, 1000);
    return 0;
}
