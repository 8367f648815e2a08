/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One TCP connection on lwIP: its buffers, timers and state. */
#include "transport/iwarp/tcp/tcp.h"

#include "base/bytes.h"
#include "transport/iwarp/tcp/instance.h"

#include <string.h>

#define TICK (TCP_SLOW_INTERVAL * HCA_MS)
/* In ticks. lwIP has no minimum, and Linux delays its ACKs by 40 ms. */
#define MIN_RETRANSMISSION_TIMEOUT 5
#define MIN_MSS 88
/* lwIP walks its queue at each write. */
#define MAX_SEGMENTS 160
/* lwIP reads this far beyond an option that was cut short. */
#define OPTION_OVERRUN 4
#define SEQUENCE_OFFSET 4
#define ACK_OFFSET 8
#define FLAGS_OFFSET 13

static err_t on_received(void *opaque, struct tcp_pcb *pcb, struct pbuf *data,
                         err_t error)
{
    HcaTcp *tcp = opaque;

    if (!data) {
        tcp->peer_has_closed = true;
        return ERR_OK;
    }
    for (const struct pbuf *part = data; part; part = part->next) {
        g_byte_array_append(tcp->input, part->payload, part->len);
    }
    tcp_recved(pcb, data->tot_len);
    pbuf_free(data);
    return ERR_OK;
}

static err_t on_acknowledged(void *opaque, struct tcp_pcb *pcb, u16_t length)
{
    HcaTcp *tcp = opaque;

    tcp->acknowledged += length;
    return ERR_OK;
}

static void on_ended(void *opaque, err_t error)
{
    HcaTcp *tcp = opaque;
    /* A peer without TIME-WAIT answers our repeated FIN with a reset. */
    bool delivered = tcp->peer_has_closed && tcp->acknowledged == tcp->written;

    if (error == ERR_CLSD || (error == ERR_RST && delivered)) {
        tcp->state = HCA_TCP_CLOSED;
    } else {
        tcp->state =
            error == ERR_RST || tcp->broken ? HCA_TCP_RESET : HCA_TCP_TIMED_OUT;
    }
}

static err_t on_opened(void *opaque, struct tcp_pcb *pcb, err_t error)
{
    HcaTcp *tcp = opaque;

    tcp->state = HCA_TCP_OPEN;
    tcp->mss = pcb->mss = MAX(pcb->mss, MIN_MSS);
    /* Or a small window would make lwIP's segments vary in size. */
    pcb->snd_wnd_max = MAX(pcb->snd_wnd_max, 2U * pcb->mss);
    return ERR_OK;
}

static void adopt(HcaTcp *tcp, struct tcp_pcb *pcb)
{
    tcp_arg(pcb, tcp);
    tcp_recv(pcb, on_received);
    tcp_sent(pcb, on_acknowledged);
    tcp_err(pcb, on_ended);
    tcp_nagle_disable(pcb);
}

static bool owes_ack(const struct tcp_pcb *pcb)
{
    return pcb->flags & (TF_ACK_DELAY | TF_ACK_NOW);
}

static bool needs_ticks(const struct tcp_pcb *pcb)
{
    return pcb && (pcb->unacked || pcb->unsent || owes_ack(pcb));
}

static void leave(HcaTcp *tcp)
{
    if (tcp->broken && tcp_active_pcbs) {
        tcp_abort(tcp_active_pcbs);
    }
    /* There is no TIME-WAIT: the guest's stack answers what still comes. */
    if (tcp_tw_pcbs) {
        tcp_abort(tcp_tw_pcbs);
        tcp->state = HCA_TCP_CLOSED;
    }
    if (tcp_listen_pcbs.pcbs && tcp->state != HCA_TCP_OPENING) {
        tcp_close(tcp_listen_pcbs.pcbs);
    }
    hca_lwip_leave();
    if (!tcp->ticking && (needs_ticks(tcp->pcb) || hca_tcp_has_ended(tcp))) {
        tcp->ticking = true;
        hca_soft_timer_set(tcp->pool->timers, &tcp->timer, TICK);
    }
}

static void tick(HcaTcp *tcp)
{
    struct tcp_pcb *pcb = tcp->pcb;

    hca_lwip_enter(tcp);
    if (needs_ticks(pcb)) {
        pcb->rto = MAX(pcb->rto, MIN_RETRANSMISSION_TIMEOUT);
        tcp_fasttmr();
        tcp_slowtmr();
    } else {
        /* A reset that was lost is thus sent again. Silence ends nothing. */
        tcp_keepalive(pcb);
    }
    leave(tcp);
}

static void on_timer(HcaSoftTimer *timer)
{
    HcaTcp *tcp = HCA_CONTAINER(timer, HcaTcp, timer);
    const HcaTcpOwner *owner = tcp->pool->owner;

    if (tcp->pcb && (needs_ticks(tcp->pcb) || !tcp->ticking) &&
        !owner->peer_is_paused(tcp)) {
        tick(tcp);
    }
    if (hca_tcp_has_ended(tcp)) {
        owner->expired(tcp);
        return;
    }
    tcp->ticking = needs_ticks(tcp->pcb);
    hca_soft_timer_set(tcp->pool->timers, timer,
                       tcp->ticking ? TICK : HCA_TCP_KEEPALIVE);
}

/*
 * A peer may sit on the ACK of less than two segments, and a request's
 * completion waits for it. It answers a repeated segment at once.
 */
static void probe_tail(HcaSoftTimer *timer)
{
    HcaTcp *tcp = HCA_CONTAINER(timer, HcaTcp, tail_probe);
    struct tcp_pcb *pcb = tcp->pcb;

    if (pcb && pcb->unacked && !pcb->unsent && !pcb->nrtx &&
        tcp->written - tcp->acknowledged < 2U * tcp->mss) {
        hca_lwip_enter(tcp);
        tcp_rexmit(pcb);
        tcp_output(pcb);
        leave(tcp);
    }
}

void hca_tcp_init(HcaTcp *tcp, HcaTcpPool *pool, uint16_t mss, uint32_t salt)
{
    *tcp = (HcaTcp){
        .input = g_byte_array_new(),
        .mss = MAX(mss, MIN_MSS),
        .pool = pool,
        .ticks = 1, /* to lwIP, 0 means that no round trip is being timed */
        .salt = salt,
        .timer.expired = on_timer,
        .tail_probe.expired = probe_tail,
    };
}

void hca_tcp_fini(HcaTcp *tcp)
{
    hca_lwip_enter(tcp);
    tcp->broken = true;
    tcp->state = HCA_TCP_RESET;
    leave(tcp);
    hca_soft_timer_fini(&tcp->timer);
    hca_soft_timer_fini(&tcp->tail_probe);
    g_clear_pointer(&tcp->input, g_byte_array_unref);
}

static struct tcp_pcb *new_bound(uint16_t local_port)
{
    struct tcp_pcb *pcb = tcp_new();

    tcp_bind(pcb, &hca_lwip_address, local_port);
    return pcb;
}

void hca_tcp_open(HcaTcp *tcp, uint16_t local_port, uint16_t remote_port)
{
    struct tcp_pcb *pcb;

    hca_lwip_enter(tcp);
    pcb = new_bound(local_port);
    adopt(tcp, pcb);
    tcp_connect(pcb, &hca_lwip_address, remote_port, on_opened);
    leave(tcp);
}

void hca_tcp_await(HcaTcp *tcp, uint16_t local_port)
{
    struct tcp_pcb *listener;

    hca_lwip_enter(tcp);
    listener = new_bound(local_port);
    listener = tcp_listen(listener);
    tcp_arg(listener, tcp);
    tcp_accept(listener, on_opened);
    leave(tcp);
}

/* lwIP does not always trim such a segment, and then overdraws its window. */
static bool overruns_window(const struct tcp_pcb *pcb, const uint8_t *segment,
                            uint32_t length)
{
    uint32_t end = hca_get32(segment + SEQUENCE_OFFSET) + length;

    return pcb && pcb->state >= SYN_RCVD && length &&
           TCP_SEQ_GT(end, pcb->rcv_nxt + pcb->rcv_wnd);
}

/* It is empty and out of step, and lwIP would answer it with an ACK. */
static bool is_stray_ack(const struct tcp_pcb *pcb, const uint8_t *segment,
                         uint32_t length)
{
    uint32_t sequence = hca_get32(segment + SEQUENCE_OFFSET);

    return pcb && pcb->state >= SYN_RCVD && !length &&
           !(segment[FLAGS_OFFSET] & (TCP_SYN | TCP_FIN | TCP_RST)) &&
           (sequence - pcb->rcv_nxt >= pcb->rcv_wnd ||
            hca_get32(segment + ACK_OFFSET) - pcb->lastack >
                pcb->snd_nxt - pcb->lastack);
}

/*
 * Two ends that a forged segment has put out of step would answer each other's
 * ACKs for ever. See RFC 5961, section 7.
 */
static bool may_answer_stray_ack(HcaTcp *tcp)
{
    int64_t now = hca_now(tcp->pool->timers->machine);

    if (now < tcp->ignores_strays_until) {
        return false;
    }
    tcp->ignores_strays_until = now + TICK;
    return true;
}

void hca_tcp_input(HcaTcp *tcp, const uint8_t *segment, uint16_t length)
{
    bool is_first = !tcp->pcb;
    struct tcp_hdr *header;
    struct pbuf *copy;
    unsigned header_length;

    if (hca_tcp_has_ended(tcp)) {
        return;
    }
    hca_lwip_enter(tcp);
    copy = pbuf_alloc(PBUF_RAW, length + OPTION_OVERRUN, PBUF_RAM);
    header = memcpy(copy->payload, segment, length);
    memset((uint8_t *)header + length, 0, OPTION_OVERRUN);
    copy->len = copy->tot_len = length;
    header_length = TCPH_HDRLEN_BYTES(header);
    /* lwIP would take a new segment size at any time. */
    if (!(TCPH_FLAGS(header) & TCP_SYN) ||
        (!is_first && tcp->pcb->state != SYN_SENT)) {
        memset(header + 1, LWIP_TCP_OPT_EOL, header_length - TCP_HLEN);
    }
    if (overruns_window(tcp->pcb, segment, length - header_length)) {
        pbuf_free(copy);
        tcp_send_empty_ack(tcp->pcb);
    } else if (is_stray_ack(tcp->pcb, segment, length - header_length) &&
               !may_answer_stray_ack(tcp)) {
        pbuf_free(copy);
    } else {
        hca_lwip_input(copy);
    }
    if (is_first && tcp_active_pcbs) {
        adopt(tcp, tcp_active_pcbs);
    }
    leave(tcp);
}

void hca_tcp_consume(HcaTcp *tcp, uint32_t length)
{
    GByteArray *input = tcp->input;

    /* An array never shrinks by itself. */
    if (length && input->len > HCA_TCP_OWN_BYTES) {
        tcp->input = g_byte_array_append(
            g_byte_array_new(), input->data + length, input->len - length);
        g_byte_array_unref(input);
    } else if (length) {
        g_byte_array_remove_range(input, 0, length);
    }
}

static bool is_writable(const HcaTcp *tcp)
{
    return tcp->state == HCA_TCP_OPEN && !(tcp->pcb->flags & TF_FIN);
}

bool hca_tcp_has_room(const HcaTcp *tcp)
{
    const struct tcp_pcb *pcb = tcp->pcb;

    return is_writable(tcp) && !pcb->unsent &&
           tcp->written - tcp->acknowledged < TCP_WND &&
           pcb->snd_queuelen < MAX_SEGMENTS &&
           (!pcb->unacked || hca_tcp_may_hold_more(tcp));
}

void hca_tcp_write(HcaTcp *tcp, const void *data, uint16_t length)
{
    if (!is_writable(tcp)) {
        return;
    }
    hca_lwip_enter(tcp);
    if (tcp_write(tcp->pcb, data, length, TCP_WRITE_FLAG_COPY) == ERR_OK) {
        tcp->written += length;
        hca_soft_timer_set(tcp->pool->timers, &tcp->tail_probe,
                           HCA_TCP_TAIL_PROBE);
        tcp_output(tcp->pcb);
    } else {
        hca_lwip_complain("its queue is full");
    }
    leave(tcp);
}

void hca_tcp_flush(HcaTcp *tcp)
{
    struct tcp_pcb *pcb = tcp->pcb;

    if (pcb && (pcb->unsent || owes_ack(pcb))) {
        hca_lwip_enter(tcp);
        if (owes_ack(pcb)) {
            tcp_ack_now(pcb);
        }
        tcp_output(pcb);
        leave(tcp);
    }
}

void hca_tcp_shut(HcaTcp *tcp)
{
    if (is_writable(tcp)) {
        hca_lwip_enter(tcp);
        tcp_shutdown(tcp->pcb, false, true);
        leave(tcp);
    }
}
