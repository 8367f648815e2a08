/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A pcap file of ERF records, which is how Wireshark reads InfiniBand; or, for
 * Ethernet alone, of plain frames, which every tool reads.
 */
#ifndef HCA_LINK_CAPTURE_H
#define HCA_LINK_CAPTURE_H

#include "link/link.h"

typedef struct HcaCapture HcaCapture;

/* Empties the file. It refuses one that another capture is writing. */
HcaCapture *hca_capture_open(HcaMachine *machine, const char *path,
                             GError **error);
/* For one that takes only hca_capture_frame(). */
HcaCapture *hca_capture_open_ethernet(HcaMachine *machine, const char *path,
                                      GError **error);
void hca_capture_close(HcaCapture *capture);

/*
 * Writes a packet, or each packet of a burst, at once: the file is whole if
 * the process is killed. ERF has interfaces 0 to 3. After a failed write, the
 * capture warns and records no more.
 */
void hca_capture_packet(HcaCapture *capture, unsigned interface,
                        const HcaPacket *packet);
/* The same, for an Ethernet frame in either form. */
void hca_capture_frame(HcaCapture *capture, unsigned interface,
                       const HcaFrame *frame);

#endif
