/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * The rules for drivers that the device checks. It counts each one broken, and
 * logs "hca: broken rule <name>: <detail>". Outcomes that a correct driver
 * meets when it passes on its users' requests break no rule.
 */
#ifndef HCA_SPEC_RULES_H
#define HCA_SPEC_RULES_H

/* RULE(identifier, name, the rule and what the device does about it) */
/* clang-format off */
#define HCA_RULES(RULE) \
	RULE(REGISTER_ACCESS, "register-access", \
	     "Access only defined registers, aligned, 32 bits wide and in their direction; other writes are ignored and other reads give zero.") \
	RULE(QUEUE_ADDRESS, "queue-address", \
	     "Set the command queue's address only while DISABLED, page-aligned, and before the first command; otherwise the write or doorbell is ignored.") \
	RULE(SLOT_OWNER, "slot-owner", \
	     "Submit only a slot that is idle and whose owner is the device; any other is ignored.") \
	RULE(COMMAND_CHECKSUM, "command-checksum", \
	     "With HCA_COMMAND_CHECKSUM, the slot's and the input mailboxes' checksums are right; otherwise BAD_CHECKSUM.") \
	RULE(COMMAND_OPCODE, "command-opcode", \
	     "Use only defined commands; any other ends with BAD_OPCODE.") \
	RULE(COMMAND_ORDER, "command-order", \
	     "Use a command only in its states of the function; otherwise BAD_STATE.") \
	RULE(PRIVILEGE, "privilege", \
	     "On a VF, do not use WRITE_REGISTER, PROCESS_MAD, QUERY_VF or MODIFY_VF, or create QP0; otherwise NOT_PERMITTED.") \
	RULE(COMMAND_LENGTH, "command-length", \
	     "Input and output are at least as long as the command needs, and at most HCA_COMMAND_MAX_LENGTH; otherwise BAD_INPUT_LENGTH or BAD_OUTPUT_LENGTH.") \
	RULE(MAILBOX_CHAIN, "mailbox-chain", \
	     "Mailboxes are aligned, within reach and numbered in order; otherwise BAD_MAILBOX.") \
	RULE(MAILBOX_TOKEN, "mailbox-token", \
	     "Mailboxes carry their command's token; otherwise BAD_TOKEN.") \
	RULE(RESERVED_ZERO, "reserved-zero", \
	     "A command's reserved fields, undefined bits and surplus input are zero; otherwise BAD_PARAMETER.") \
	RULE(LIVE_HANDLE, "live-handle", \
	     "A command names only objects that exist; otherwise BAD_HANDLE.") \
	RULE(DESTROY_ORDER, "destroy-order", \
	     "Destroy a doorbell page, EQ, PD, XRCD or CQ only after the objects that use it; otherwise BUSY.") \
	RULE(RING_LAYOUT, "ring-layout", \
	     "A ring has a defined stride and page size, exactly the pages that it needs, and aligned pages and doorbell record; otherwise BAD_PARAMETER.") \
	RULE(PAGE_ADDRESS, "page-address", \
	     "Give only firmware pages that are aligned, within reach and not held already; otherwise BAD_PARAMETER, and none is taken.") \
	RULE(PAGE_RETURN, "page-return", \
	     "Take back all firmware pages before DISABLE_HCA; otherwise BUSY.") \
	RULE(TEARDOWN_CLEAN, "teardown-clean", \
	     "Destroy all objects, EQs and doorbell pages before TEARDOWN_HCA; otherwise it destroys them, and succeeds.") \
	RULE(EQ_DOORBELL, "eq-doorbell", \
	     "An EQ doorbell names an EQ that exists, and a count from the last one reported to the entries written; any other is ignored.") \
	RULE(DOORBELL_ACCESS, "doorbell-access", \
	     "Write only the defined doorbells of allocated pages, aligned and 32 bits wide; other writes are ignored.") \
	RULE(DOORBELL_OWNER, "doorbell-owner", \
	     "A doorbell names a QP or CQ that was created with its page; any other is ignored.") \
	RULE(RING_PRODUCER, "ring-producer", \
	     "A producer count is never behind the device, nor more than a ring ahead; otherwise the QP or SRQ fails.") \
	RULE(CQ_CONSUMER, "cq-consumer", \
	     "A CQ's consumer count is never ahead of the entries written; otherwise the CQ counts as full.") \
	RULE(WQE_LAYOUT, "wqe-layout", \
	     "A request has a defined opcode, zero in reserved fields and undefined bits, and fits its entry; otherwise it completes with LOCAL_OPERATION.") \
	RULE(DMA_REACH, "dma-reach", \
	     "The command queue, rings and doorbell records lie in RAM that the function can reach; otherwise their function, CQ, QP or SRQ fails.")
/* clang-format on */

#endif
