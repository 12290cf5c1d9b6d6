"""Hosts on this machine: network namespaces, each with a name of its own, joined by veth pairs to two bridges.

One bridge carries mpirun's connections and the other the ranks'. They and mpirun are in one more namespace, so the
machine's own network is never used or changed.
"""

import contextlib
import os
import secrets
import signal
import subprocess
from pathlib import Path

from ranks import MPIRUN, Ranks

SUBNETS = {"launch": "10.0.1", "ranks": "10.0.2"}
os.environ["PATH"] += ":/usr/sbin:/sbin"

# mpirun calls this as it would ssh. A daemon that is cut off outlasts mpirun, so it must not hold mpirun's streams.
AGENT = """#!/bin/sh
host=$1
shift
exec ip netns exec {prefix}-$host unshare --uts sh -c "hostname $host; $*" >> "$0.log" 2>&1
"""


def ip(*words: str) -> str:
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True, timeout=60).stdout


def why_no_hosts() -> str:
    """Empty if hosts can be made."""
    name = f"pdlb-{secrets.token_hex(4)}"
    try:
        ip("netns", "add", name)
        try:
            ip("-n", name, "link", "add", "name", "bridge0", "type", "bridge")
            ip("-n", name, "link", "add", "name", "near", "type", "veth", "peer", "name", "far")
            ip("netns", "exec", name, "unshare", "--uts", "hostname", "probe")
        finally:
            ip("netns", "delete", name)
    except FileNotFoundError:
        return "there is no program 'ip': install iproute2"
    except subprocess.CalledProcessError as error:
        return f"'{' '.join(error.cmd)}' failed, and may need root: {error.stderr.strip()}"
    return ""


class Hosts(Ranks):
    """Rank N runs on the host nodeN."""

    HOSTS = ("node0", "node1", "node2")

    def setUp(self) -> None:
        super().setUp()
        self.prefix = f"pdlb-{secrets.token_hex(4)}"
        switch = self.add_namespace("switch")
        for net, subnet in SUBNETS.items():
            ip("-n", switch, "link", "add", "name", net, "up", "type", "bridge")
            ip("-n", switch, "address", "add", f"{subnet}.254/24", "dev", net)
        for number, host in enumerate(self.HOSTS, 1):
            own = self.add_namespace(host)
            for net, subnet in SUBNETS.items():
                port = f"{net}-{host}"
                ip("-n", switch, "link", "add", "name", port, "type", "veth", "peer", "name", net, "netns", own)
                ip("-n", switch, "link", "set", port, "master", net, "up")
                ip("-n", own, "address", "add", f"{subnet}.{number}/24", "dev", net)
                ip("-n", own, "link", "set", net, "up")
        self.write("agent", AGENT.format(prefix=self.prefix))
        (self.folder / "agent").chmod(0o755)
        settings = {
            "plm_rsh_agent": str(self.folder / "agent"),
            "orte_tmpdir_base": str(self.folder),
            "if_base_do_not_resolve": "1",
            "oob_tcp_if_include": "launch",
            "btl": "self,tcp",
            "btl_tcp_if_include": "ranks",
            "rtc": "^hwloc",  # Its daemons can crash when several share one machine's memory.
        }
        self.launcher = ["ip", "netns", "exec", switch, *MPIRUN, "--host", ",".join(self.HOSTS)]
        self.launcher += [word for setting in settings.items() for word in ("--mca", *setting)]

    def add_namespace(self, host: str) -> str:
        name = f"{self.prefix}-{host}"
        ip("netns", "add", name)
        self.addCleanup(ip, "netns", "delete", name)
        self.addCleanup(self.kill_all_on, host)
        ip("-n", name, "link", "set", "lo", "up")
        return name

    def processes_on(self, host: str) -> dict[int, str]:
        """Their command lines, by id. Only this test has started any in its namespaces."""
        lines = {}
        for process in ip("netns", "pids", f"{self.prefix}-{host}").split():
            with contextlib.suppress(OSError):
                lines[int(process)] = Path(f"/proc/{process}/cmdline").read_text()
        return lines

    def kill_all_on(self, host: str) -> None:
        for process in self.processes_on(host):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)

    def set_links(self, host: str, state: str, *nets: str) -> None:
        """At the bridge's end, as when a cable is pulled. No reset is sent."""
        for net in nets:
            ip("-n", f"{self.prefix}-switch", "link", "set", f"{net}-{host}", state)

    def bytes_sent_to_ranks(self, host: str) -> int:
        return int(ip("netns", "exec", f"{self.prefix}-{host}", "cat", "/sys/class/net/ranks/statistics/tx_bytes"))
