// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The attributes of queue pairs: changing and querying them. */

#include "netdev/ethernet.h"
#include "verbs/verbs.h"

#define HCA_MAX_TIMER 31
#define HCA_MAX_RETRIES 7
#define HCA_QP_RIGHTS                                     \
	(IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ | \
	 IB_ACCESS_REMOTE_ATOMIC | IB_ACCESS_FLUSH_GLOBAL)

/* States and migration states pass between verbs and the device as they are. */
static_assert((int)HCA_QP_ERROR == (int)IB_QPS_ERR);
static_assert((int)HCA_MIGRATION_ARMED == (int)IB_MIG_ARMED);

static const struct {
	enum ib_qp_attr_mask verb;
	enum hca_qp_attribute device;
} hca_attribute_bits[] = {
	{ IB_QP_STATE, HCA_QP_ATTR_STATE },
	{ IB_QP_EN_SQD_ASYNC_NOTIFY, HCA_QP_ATTR_DRAIN_EVENT },
	{ IB_QP_ACCESS_FLAGS, HCA_QP_ATTR_ACCESS },
	{ IB_QP_PKEY_INDEX, HCA_QP_ATTR_PKEY_INDEX },
	{ IB_QP_PORT, HCA_QP_ATTR_PORT },
	{ IB_QP_QKEY, HCA_QP_ATTR_QKEY },
	{ IB_QP_AV, HCA_QP_ATTR_AV },
	{ IB_QP_PATH_MTU, HCA_QP_ATTR_MTU },
	{ IB_QP_TIMEOUT, HCA_QP_ATTR_TIMEOUT },
	{ IB_QP_RETRY_CNT, HCA_QP_ATTR_RETRIES },
	{ IB_QP_RNR_RETRY, HCA_QP_ATTR_RNR_RETRIES },
	{ IB_QP_RQ_PSN, HCA_QP_ATTR_RECV_PSN },
	{ IB_QP_MAX_QP_RD_ATOMIC, HCA_QP_ATTR_INITIATOR_DEPTH },
	{ IB_QP_ALT_PATH, HCA_QP_ATTR_ALTERNATE },
	{ IB_QP_MIN_RNR_TIMER, HCA_QP_ATTR_RNR_TIMER },
	{ IB_QP_SQ_PSN, HCA_QP_ATTR_SEND_PSN },
	{ IB_QP_MAX_DEST_RD_ATOMIC, HCA_QP_ATTR_RESPONDER_DEPTH },
	{ IB_QP_PATH_MIG_STATE, HCA_QP_ATTR_MIGRATION },
	{ IB_QP_DEST_QPN, HCA_QP_ATTR_DEST_QPN },
};

static u32 hca_attribute_mask(const struct ib_qp_attr *attr, int mask)
{
	unsigned int i;
	u32 bits = 0;

	if (!attr->en_sqd_async_notify)
		mask &= ~IB_QP_EN_SQD_ASYNC_NOTIFY;
	for (i = 0; i < ARRAY_SIZE(hca_attribute_bits); i++)
		if (mask & hca_attribute_bits[i].verb)
			bits |= hca_attribute_bits[i].device;
	return bits;
}

static int hca_check_ranges(struct hca_dev *dev, const struct ib_qp_attr *attr,
			    int mask)
{
	u32 last_pkey = le16_to_cpu(dev->caps.pkeys) - 1;
	u32 reads = dev->caps.max_reads;
	const struct {
		enum ib_qp_attr_mask bit;
		u32 value, min, max;
	} ranges[] = {
		{ IB_QP_PKEY_INDEX, attr->pkey_index, 0, last_pkey },
		{ IB_QP_PORT, attr->port_num, 1, dev->limits.ports },
		{ IB_QP_PATH_MTU, attr->path_mtu, IB_MTU_256, dev->max_mtu },
		{ IB_QP_TIMEOUT, attr->timeout, 0, HCA_MAX_TIMER },
		{ IB_QP_RETRY_CNT, attr->retry_cnt, 0, HCA_MAX_RETRIES },
		{ IB_QP_RNR_RETRY, attr->rnr_retry, 0, HCA_MAX_RETRIES },
		{ IB_QP_MAX_QP_RD_ATOMIC, attr->max_rd_atomic, 0, reads },
		{ IB_QP_MAX_DEST_RD_ATOMIC, attr->max_dest_rd_atomic, 0,
		  reads },
		{ IB_QP_ALT_PATH, attr->alt_pkey_index, 0, last_pkey },
		{ IB_QP_ALT_PATH, attr->alt_timeout, 0, HCA_MAX_TIMER },
		{ IB_QP_MIN_RNR_TIMER, attr->min_rnr_timer, 0, HCA_MAX_TIMER },
		{ IB_QP_PATH_MIG_STATE, attr->path_mig_state, 0, IB_MIG_ARMED },
		{ IB_QP_DEST_QPN, attr->dest_qp_num, 0, HCA_HANDLE_MASK },
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(ranges); i++)
		if (mask & ranges[i].bit && (ranges[i].value < ranges[i].min ||
					     ranges[i].value > ranges[i].max))
			return -EINVAL;
	return 0;
}

/* The device ignores what the mask does not name. */
static int hca_attributes_from_verb(struct hca_dev *dev,
				    const struct ib_qp_attr *attr, int mask,
				    struct hca_qp_attributes *to)
{
	int access = attr->qp_access_flags & HCA_QP_RIGHTS;
	int err;

	*to = (struct hca_qp_attributes){
		.state = attr->qp_state,
		.port = attr->port_num,
		.mtu = attr->path_mtu,
		.retries = attr->retry_cnt,
		.rnr_retries = attr->rnr_retry,
		.rnr_timer = attr->min_rnr_timer,
		.migration = attr->path_mig_state,
		.initiator_depth = attr->max_rd_atomic,
		.responder_depth = attr->max_dest_rd_atomic,
		.access = hca_rights(&dev->ibdev, access & ~IB_ACCESS_OPTIONAL),
		.qkey = cpu_to_le32(attr->qkey),
		.dest_qpn = cpu_to_le32(attr->dest_qp_num),
		.send_psn = cpu_to_le32(attr->sq_psn),
		.recv_psn = cpu_to_le32(attr->rq_psn),
		.path.pkey_index = cpu_to_le16(attr->pkey_index),
		.path.timeout = attr->timeout,
		.alternate.pkey_index = cpu_to_le16(attr->alt_pkey_index),
		.alternate.timeout = attr->alt_timeout,
	};
	/* No key gets this right, so such a flush ends as an access error. */
	if (attr->qp_access_flags & IB_ACCESS_FLUSH_PERSISTENT &&
	    hca_has(dev, HCA_CAP_FLUSH))
		to->access |= cpu_to_le32(HCA_ACCESS_FLUSH_PERSISTENT);
	err = hca_check_ranges(dev, attr, mask);
	if (!err && mask & IB_QP_AV)
		err = hca_av_from_verb(dev, &attr->ah_attr, &to->path.av);
	if (!err && mask & IB_QP_ALT_PATH)
		err = hca_av_from_verb(dev, &attr->alt_ah_attr,
				       &to->alternate.av);
	return err;
}

static void hca_attributes_to_verb(struct hca_dev *dev,
				   const struct hca_qp_attributes *from,
				   struct ib_qp_attr *attr)
{
	*attr = (struct ib_qp_attr){
		.qp_state = from->state,
		.cur_qp_state = from->state,
		.sq_draining = from->draining,
		.port_num = from->port,
		.path_mtu = from->mtu,
		.retry_cnt = from->retries,
		.rnr_retry = from->rnr_retries,
		.min_rnr_timer = from->rnr_timer,
		.path_mig_state = from->migration,
		.max_rd_atomic = from->initiator_depth,
		.max_dest_rd_atomic = from->responder_depth,
		.qkey = le32_to_cpu(from->qkey),
		.dest_qp_num = le32_to_cpu(from->dest_qpn),
		.sq_psn = le32_to_cpu(from->send_psn),
		.rq_psn = le32_to_cpu(from->recv_psn),
		.pkey_index = le16_to_cpu(from->path.pkey_index),
		.timeout = from->path.timeout,
		.alt_pkey_index = le16_to_cpu(from->alternate.pkey_index),
		.alt_timeout = from->alternate.timeout,
		.alt_port_num = from->alternate.av.port,
	};
	hca_av_to_verb(dev, &from->path.av, &attr->ah_attr);
	hca_av_to_verb(dev, &from->alternate.av, &attr->alt_ah_attr);
}

static int hca_read_attributes(struct hca_qp *qp, struct hca_qp_attributes *to)
{
	return hca_query_object(to_hca_dev(qp->ibqp.device), HCA_CMD_QUERY_QP,
				qp->handle, to, sizeof(*to));
}

static int hca_check_transition(struct hca_qp *qp,
				const struct ib_qp_attr *attr, int mask)
{
	enum ib_qp_state from = qp->state;
	enum ib_qp_state to;

	/* The device knows iWARP's transitions. */
	if (qp->queues.send.iwarp)
		return 0;
	/*
	 * An error changes a QP's state without the driver, so ask the device.
	 */
	if (from != IB_QPS_RESET && from != IB_QPS_ERR) {
		struct hca_qp_attributes now;
		int err = hca_read_attributes(qp, &now);

		if (err)
			return err;
		from = now.state;
	}
	to = mask & IB_QP_STATE ? attr->qp_state : from;
	if (from > IB_QPS_ERR || to > IB_QPS_ERR ||
	    (mask & IB_QP_CUR_STATE && attr->cur_qp_state != from) ||
	    !ib_modify_qp_is_ok(from, to, qp->ibqp.qp_type, mask))
		return -EINVAL;
	return 0;
}

static bool hca_asks_for_migration(const struct ib_qp_attr *attr, int mask)
{
	return mask & IB_QP_ALT_PATH ||
	       (mask & IB_QP_PATH_MIG_STATE &&
		attr->path_mig_state != IB_MIG_MIGRATED);
}

/* Users must be able to drain the QPs of a function that has failed. */
static bool hca_asks_to_stop(const struct ib_qp_attr *attr, int mask)
{
	return mask & IB_QP_STATE &&
	       (attr->qp_state == IB_QPS_ERR || attr->qp_state == IB_QPS_RESET);
}

static int hca_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			 struct ib_udata *udata)
{
	struct hca_dev *dev = to_hca_dev(ibqp->device);
	struct hca_qp *qp = to_hca_qp(ibqp);
	struct hca_modify_qp modify = { .handle = cpu_to_le32(qp->handle) };
	u32 port = mask & IB_QP_PORT ? attr->port_num : ibqp->port;
	int err;

	if (mask & ~IB_QP_ATTR_STANDARD_BITS || hca_expect_no_request(udata))
		return -EOPNOTSUPP;
	/* Applications set the others too, but TCP and MPA decide them. */
	if (dev->iwarp)
		mask &= IB_QP_STATE | IB_QP_ACCESS_FLAGS | IB_QP_PORT;
	/* An Ethernet port shows only the first of the device's P_Keys. */
	if (mask & IB_QP_PKEY_INDEX && attr->pkey_index &&
	    hca_is_ethernet(dev, port))
		return -EINVAL;
	if (!hca_has(dev, HCA_CAP_PATH_MIGRATION)) {
		if (hca_asks_for_migration(attr, mask))
			return -EOPNOTSUPP;
		mask &= ~IB_QP_PATH_MIG_STATE;
	}
	modify.mask = cpu_to_le32(hca_attribute_mask(attr, mask));
	err = hca_attributes_from_verb(dev, attr, mask, &modify.attributes);
	if (err)
		return err;

	guard(mutex)(&qp->modify_lock);
	err = hca_check_transition(qp, attr, mask);
	if (!err)
		err = hca_command(dev, HCA_CMD_MODIFY_QP, &modify,
				  sizeof(modify), NULL, 0);
	if (err && !(hca_failed(dev) && hca_asks_to_stop(attr, mask)))
		return err;
	if (mask & IB_QP_ACCESS_FLAGS)
		qp->access = attr->qp_access_flags;
	if (mask & IB_QP_STATE) {
		WRITE_ONCE(qp->state, attr->qp_state);
		if (qp->state == IB_QPS_RESET) {
			qp->access = 0;
			WRITE_ONCE(qp->told_last_wqe, false);
			hca_qp_detach_cqs(qp);
		} else {
			hca_qp_attach_cqs(qp);
		}
	}
	return 0;
}

static int hca_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			struct ib_qp_init_attr *init)
{
	struct hca_qp *qp = to_hca_qp(ibqp);
	struct hca_qp_attributes attributes;
	int err;

	guard(mutex)(&qp->modify_lock);
	err = hca_read_attributes(qp, &attributes);
	if (err && hca_failed(to_hca_dev(ibqp->device)))
		attributes =
			(struct hca_qp_attributes){ .state = HCA_QP_ERROR };
	else if (err)
		return err;
	hca_attributes_to_verb(to_hca_dev(ibqp->device), &attributes, attr);
	attr->qp_access_flags = qp->access;
	attr->cap = qp->cap;

	*init = (struct ib_qp_init_attr){
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.xrcd = ibqp->xrcd,
		.cap = qp->cap,
		.sq_sig_type = qp->signaling,
		.qp_type = ibqp->qp_type,
		.create_flags = qp->create_flags,
		.port_num = attr->port_num,
	};
	return 0;
}

const struct ib_device_ops hca_qp_attr_ops = {
	.modify_qp = hca_modify_qp,
	.query_qp = hca_query_qp,
};
