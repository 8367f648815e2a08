/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "wire.h"
#include "recorder.h"
#include "wire/crc.h"

static void close_both(void *opaque)
{
    int *fds = opaque;

    close(fds[0]);
    close(fds[1]);
}

Wire *wire_new(const char *property)
{
    Wire *wire = test_alloc(sizeof(*wire));
    int *fds = test_alloc(2 * sizeof(*fds));

    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    test_defer(close_both, fds);
    wire->fd = fds[0];
    wire->option =
        test_format("%s=wire -netdev socket,id=wire,fd=%d", property, fds[1]);
    return wire;
}

WireFrame *wire_frame_new(size_t length)
{
    WireFrame *frame = test_alloc(sizeof(*frame) + length);

    frame->length = length;
    return frame;
}

WireFrame *wire_frame_of(const HcaPacket *packet)
{
    WireFrame *frame = wire_frame_new(HCA_MAX_WIRE_BYTES);

    frame->length = hca_packet_seal(packet, frame->bytes);
    return frame;
}

void wire_send(Wire *wire, const WireFrame *frame)
{
    uint32_t length = cpu_to_be32(frame->length);

    record_begin(NULL, (Step){ STEP_FRAME, .length = frame->length },
                 frame->bytes);
    g_assert_cmpint(qemu_write_full(wire->fd, &length, sizeof(length)), ==,
                    sizeof(length));
    g_assert_cmpint(qemu_write_full(wire->fd, frame->bytes, frame->length), ==,
                    frame->length);
    record_end();
}

void wire_send_packet(Wire *wire, const HcaPacket *packet)
{
    wire_send(wire, wire_frame_of(packet));
}

static bool is_readable(const Wire *wire)
{
    GPollFD watch = { .fd = wire->fd, .events = G_IO_IN };

    return g_poll(&watch, 1, 0) > 0;
}

bool wire_has_frame(Wire *wire, Vm *vm)
{
    vm_settle(vm);
    return is_readable(wire);
}

static void read_all(Wire *wire, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count;

        WAIT_UNTIL(is_readable(wire));
        count = read(wire->fd, (char *)bytes + done, length - done);
        g_assert_cmpint(count, >, 0);
        done += count;
    }
}

WireFrame *wire_next(Wire *wire)
{
    uint32_t length;
    WireFrame *frame;

    read_all(wire, &length, sizeof(length));
    frame = wire_frame_new(be32_to_cpu(length));
    read_all(wire, frame->bytes, frame->length);
    return frame;
}

HcaPacket wire_next_packet(Wire *wire)
{
    const WireFrame *next = wire_next(wire);
    HcaFrame frame = { .payload = next->bytes, .payload_length = next->length };
    HcaPacket packet;

    g_assert_cmpuint(next->length, >=, HCA_MIN_FRAME);
    g_assert_cmpint(hca_roce_parse(&packet, &frame), ==, HCA_ROCE_GOOD);
    return packet;
}
