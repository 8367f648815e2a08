# SPDX-License-Identifier: GPL-2.0-or-later
"""A node's PF and VFs, and traffic between any two of them."""

import itertools
import re

from harness import tcp_listening

PF = "/sys/bus/pci/devices/0000:01:00.0"
DRIVER = "/sys/bus/pci/drivers/hca"
CHECK = "hca-check --events --rounds 3 --max-size 100000"
_ports = itertools.count(20000)


class Function:
    """VF `index` of a node or, without one, its PF."""

    def __init__(self, node, index=None):
        self.node = node
        self.index = index
        self.prefix = ""
        if index is None:
            self.path, host = PF, node.vm.number
        else:
            self.path = f"{PF}/virtfn{index}"
            host = 100 * node.vm.number + index
        self.address = f"10.11.1.{host}"
        self.pci, self.device, self.interface = node.run(
            f"cd -P {self.path} && echo ${{PWD##*/}} && "
            "for name in infiniband/* net/*; do echo ${name#*/}; done").split()
        self.port = f"/sys/class/infiniband/{self.device}/ports/1"

    def start(self, command):
        return self.node.start(self.prefix + command)

    def run(self, command):
        return self.start(command).wait()

    def read(self, name):
        """A file of its port in sysfs."""
        return self.node.run(f"cat {self.port}/{name}").strip()

    def wait_for(self, name, text):
        self.node.wait_until(f"grep '{text}' {self.port}/{name}")

    def isolate(self):
        """Give its IPoIB interface a namespace, so that no route is local."""
        space = f"vf{self.index}"
        self.node.run(
            f"ip netns add {space} && ip link set {self.interface} netns "
            f"{space} && ip -n {space} -batch - <<EOF\n"
            f"address add {self.address}/24 dev {self.interface}\n"
            f"link set {self.interface} up\nlink set lo up\nEOF")
        self.prefix = f"nsenter --net=/run/netns/{space} "
        return self

    def wait_for_carrier(self, interface=None):
        self.node.wait_until(f"{self.prefix}ip link show "
                             f"{interface or self.interface} | grep LOWER_UP")

    def wait_for_gid(self):
        """On RoCE, the one of its address."""
        self.node.wait_until(f"{self.prefix}ibv_devinfo -v -d {self.device} | "
                             f"grep -F '::ffff:{self.address}, RoCE v2'")

    def administer(self, setting):
        """`ip link set ... vf`, on the PF."""
        self.node.run(f"ip link set $(ls {PF}/net) vf {self.index} {setting}")

    def rebind(self):
        """Returns what the VF is afterwards."""
        self.node.run(f"cd -P {PF}/driver && echo {self.pci} >unbind && "
                      f"echo {self.pci} >bind")
        return active(self.node, self.index)


def active(node, index):
    function = Function(node, index)
    function.wait_for("state", "ACTIVE")
    return function


def isolated(node, *indices):
    functions = [active(node, index).isolate() for index in indices]
    for function in functions:
        function.wait_for_carrier()
    return functions


def isolated_on_roce(node, index):
    function = Function(node, index).isolate()
    function.wait_for_carrier()
    function.wait_for_gid()
    return function


def set_vfs(node, count):
    node.run(f"echo {count} >{PF}/sriov_numvfs")


def leave_namespaces(node):
    """At once: the kernel would return their interfaces in its own time."""
    node.run("""for space in $(ls /run/netns 2>/dev/null); do
        ip -n $space -brief link show type ipoib | while read -r name _; do
            ip -n $space link set ${name%@*} netns 1
        done
        ip netns delete $space
    done""")


def check_jobs(server, client, options="", wrap="{}"):
    """The two ends of checked traffic. They meet over IPoIB."""
    command = f"{CHECK} --tcp-port {next(_ports)} {options}"
    return [end.start(wrap.format(
        f"{command} --device {end.device} --{role} {server.address}"))
        for end, role in ((server, "listen"), (client, "connect"))]


def check(*pairs, options=""):
    """Checked traffic between all pairs at once."""
    for job in [job for pair in pairs for job in check_jobs(*pair, options)]:
        assert re.match(r"ok: bytes=[1-9]", job.wait())


def rping(*pairs):
    """All pairs at once. Every listener has the same port number."""
    command = "hca-rping -C 10 -S 1000 -a"
    jobs = [server.start(f"{command} {server.address} -s")
            for server, _ in pairs]
    for job, (server, _) in zip(jobs, pairs):
        job.wait_until(f"rdma resource show cm_id link {server.device}/1 | "
                       "grep LISTEN")
    jobs += [client.start(f"{command} {server.address} -c")
             for server, client in pairs]
    for job in reversed(jobs):
        job.wait()


def copy_over_ipoib(*pairs):
    """A TCP stream between all pairs at once, compared with its source."""
    data = "seq 50000"
    jobs = [server.start(f"bash -c 'busybox nc -l -p 7000 < <(sleep inf) | "
                         f"cmp - <({data})'") for server, _ in pairs]
    for job, (server, _) in zip(jobs, pairs):
        job.wait_until(server.prefix + tcp_listening(7000))
    jobs += [client.start(f"bash -c '{data} | cat "
                          f">/dev/tcp/{server.address}/7000'")
             for server, client in pairs]
    for job in reversed(jobs):
        job.wait()


class Background:
    """Checked traffic that goes on until the test ends."""

    def __init__(self, server, client, options=""):
        self.jobs = check_jobs(server, client, f"--rounds 8 {options}",
                               "sh -c 'while {}; do :; done; exit 1'")
        self.jobs[0].wait_for_output("ok: ")

    def assert_intact(self):
        """The run that is under way now must succeed, as all before it."""
        for job in self.jobs:
            runs = job.output.count("ok: ") + 1
            job.wait_for_output(f"(ok: .*\n){{{runs}}}")


def subnet_records(node, kind):
    """With the key that makes opensm tell who a group's members are."""
    return node.run(f"saquery --smkey 1 -C {Function(node).device} {kind}")
