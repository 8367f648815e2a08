/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* How commands travel: slots, mailboxes and status codes. */
#ifndef HCA_SPEC_COMMAND_QUEUE_H
#define HCA_SPEC_COMMAND_QUEUE_H

#include <hca/types.h>

#define HCA_COMMAND_SLOTS 32
#define HCA_COMMAND_INLINE 32 /* bytes of input, and of output, in a slot */
#define HCA_COMMAND_MAX_LENGTH 0x40000 /* of the input, and of the output */
#define HCA_MAILBOX_DATA 992

enum hca_command_flags {
	HCA_COMMAND_EVENT = 1 << 0, /* also report the end by an event */
	HCA_COMMAND_CHECKSUM = 1 << 1, /* checksums are present and wanted */
};

enum hca_command_owner {
	HCA_OWNER_DRIVER = 0,
	HCA_OWNER_DEVICE = 1,
};

enum hca_status {
	HCA_STATUS_OK = 0x00,
	HCA_STATUS_BAD_OPCODE = 0x01, /* no such command */
	HCA_STATUS_BAD_STATE = 0x02, /* not in this state of the function */
	HCA_STATUS_BAD_PARAMETER = 0x03, /* out of range, or reserved and set */
	HCA_STATUS_BAD_HANDLE = 0x04, /* no such object */
	HCA_STATUS_BAD_OBJECT_STATE = 0x05, /* not in this state of the object */
	HCA_STATUS_BUSY = 0x06, /* another object uses this one */
	HCA_STATUS_LIMIT = 0x07, /* as many exist as the device allows */
	HCA_STATUS_NO_PAGES = 0x08, /* firmware pages are missing */
	HCA_STATUS_UNSUPPORTED = 0x09, /* needs a feature that is absent */
	HCA_STATUS_NOT_PERMITTED = 0x0a, /* privileged, and this is a VF */
	HCA_STATUS_BAD_INPUT_LENGTH = 0x10, /* too short, or above the maximum */
	HCA_STATUS_BAD_OUTPUT_LENGTH = 0x11, /* too short, or above the maximum */
	HCA_STATUS_BAD_MAILBOX = 0x12, /* misaligned, out of reach or of order */
	HCA_STATUS_BAD_TOKEN = 0x13, /* a mailbox has another command's token */
	HCA_STATUS_BAD_CHECKSUM = 0x14, /* of the slot or of an input mailbox */
};

/*
 * Input and output are byte strings: the first HCA_COMMAND_INLINE bytes lie in
 * the slot, the rest in a chain of mailboxes. Input beyond what the command
 * defines must be zero, and output beyond it is set to zero. A command that
 * fails has no effect and no output.
 *
 * A checksum makes the bytes that it covers, itself included, sum to zero
 * modulo 256.
 */
struct hca_command_slot {
	__le16 opcode; /* enum hca_opcode */
	__u8 token; /* any value; the command's mailboxes repeat it */
	__u8 flags; /* enum hca_command_flags */
	__u8 reserved0[3];
	__u8 input_checksum; /* covers the 64 bytes before `output` */
	__le32 input_length;
	__le32 output_length;
	__le64 input_mailbox; /* DMA address of the first one, if needed */
	__le64 output_mailbox; /* the same, for output */
	__u8 input[HCA_COMMAND_INLINE];
	__u8 output[HCA_COMMAND_INLINE];
	__u8 reserved1[28];
	__u8 output_token; /* the device's copy of `token` */
	__u8 output_checksum; /* covers the 64 bytes from `output` on */
	__u8 status; /* enum hca_status */
	__u8 owner; /* enum hca_command_owner; each side writes it last */
};
HCA_ASSERT_SIZE(hca_command_slot, 128);

/*
 * Aligned to its size. The driver fills in next, index and token of both
 * chains; the side that writes the data writes the checksum.
 */
struct hca_mailbox {
	__le64 next; /* DMA address; ignored in the last mailbox */
	__le32 index; /* place in the chain, from 0 */
	__u8 token;
	__u8 checksum; /* covers the whole mailbox */
	__u8 reserved[18];
	__u8 data[HCA_MAILBOX_DATA];
};
HCA_ASSERT_SIZE(hca_mailbox, 1024);

#endif
