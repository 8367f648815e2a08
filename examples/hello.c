/* SPDX-License-Identifier: GPL-2.0-or-later */
/* With no argument, prints one message. With HOST and TEXT, sends one. */
#include <err.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition)

static char message[256];

static void check(int succeeded, const char *what)
{
    if (!succeeded) {
        err(EXIT_FAILURE, "%s", what);
    }
}

static void check_completion(const struct ibv_wc *wc)
{
    if (wc->status != IBV_WC_SUCCESS) {
        errx(EXIT_FAILURE, "%s", ibv_wc_status_str(wc->status));
    }
}

static struct rdma_cm_id *new_endpoint(const char *host)
{
    struct rdma_addrinfo hints = { .ai_flags = host ? 0 : RAI_PASSIVE,
                                   .ai_port_space = RDMA_PS_TCP };
    struct ibv_qp_init_attr qp = { .cap = { .max_send_wr = 1,
                                            .max_recv_wr = 1,
                                            .max_send_sge = 1,
                                            .max_recv_sge = 1 },
                                   .sq_sig_all = 1 };
    struct rdma_addrinfo *address;
    struct rdma_cm_id *id;

    CHECK(!rdma_getaddrinfo(host, "7471", &hints, &address));
    CHECK(!rdma_create_ep(&id, address, NULL, &qp));
    rdma_freeaddrinfo(address);
    return id;
}

static struct ibv_mr *register_message(struct rdma_cm_id *id)
{
    struct ibv_mr *region = rdma_reg_msgs(id, message, sizeof(message));

    CHECK(region != NULL);
    return region;
}

static void print_message(void)
{
    struct rdma_cm_id *listener = new_endpoint(NULL);
    struct rdma_cm_id *id;
    struct ibv_wc wc;

    CHECK(!rdma_listen(listener, 1));
    CHECK(!rdma_get_request(listener, &id));
    CHECK(!rdma_post_recv(id, NULL, message, sizeof(message),
                          register_message(id)));
    CHECK(!rdma_accept(id, NULL));
    CHECK(rdma_get_recv_comp(id, &wc) == 1);
    check_completion(&wc);
    printf("%.*s\n", (int)wc.byte_len, message);
}

static void send_message(const char *host, const char *text)
{
    struct rdma_cm_id *id = new_endpoint(host);
    struct ibv_wc wc;

    snprintf(message, sizeof(message), "%s", text);
    CHECK(!rdma_connect(id, NULL));
    CHECK(!rdma_post_send(id, NULL, message, strlen(message),
                          register_message(id), 0));
    CHECK(rdma_get_send_comp(id, &wc) == 1);
    check_completion(&wc);
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        print_message();
    } else if (argc == 3) {
        send_message(argv[1], argv[2]);
    } else {
        errx(EXIT_FAILURE, "usage: hello [HOST TEXT]");
    }
    return EXIT_SUCCESS;
}
