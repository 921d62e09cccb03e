"""A virtual machine with Debian's kernel, busybox and the agent, under qemu's software emulation."""

import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from harness.cluster import PROGRAMS, Cluster, last_lines, run
from harness.nodes import operator_flag
from harness.processes import running, text_of

QEMU = "qemu-system-x86_64"
MODULES = ("virtio_ring", "virtio", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci",
           "failover", "net_failover", "virtio_net")
OPERATOR = "10.0.2.100:7443"  # in qemu's emulated network, where nothing else can be reached

INIT = f"""#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin
chmod 1777 /tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
for module in {" ".join(MODULES)}; do insmod /modules/$module.ko; done
ip address add 10.0.2.15/24 dev eth0
ip link set eth0 up
AGENT="giveway-agent --operator={OPERATOR} --ca-cert=/secrets/giveway-ca.crt"
AGENT="$AGENT --join-token-file=/secrets/join-token"
"""


def unpack_kernel(folder: Path) -> None:
    """The package is not installed, which would change what this machine boots."""
    [package] = re.findall(r"Depends: (\S+)", run("apt-cache", "depends", "linux-image-cloud-amd64"))
    subprocess.run(["apt-get", "download", "-qq", package], cwd=folder, check=True)
    run("dpkg-deb", "--extract", *folder.glob("*.deb"), folder / "kernel")


def make_initramfs(cluster: Cluster, folder: Path, script: str) -> Path:
    root = folder / "root"
    for name in ("bin", "dev", "modules", "proc", "secrets", "sys", "tmp"):
        (root / name).mkdir(parents=True)
    for program in (str(shutil.which("busybox")), PROGRAMS / "giveway-agent", PROGRAMS / "giveway-srun"):
        shutil.copy(program, root / "bin")
    for library in re.findall(r"(/\S+) \(0x", run("ldd", PROGRAMS / "giveway-agent")):
        Path(f"{root}{library}").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, f"{root}{library}")
    for module in MODULES:
        shutil.copy(next((folder / "kernel").rglob(f"{module}.ko")), root / "modules")
    for secret in ("giveway-ca.crt", "join-token"):
        shutil.copy(cluster.directory / "secrets" / secret, root / "secrets")
    (root / "init").write_text(INIT + script)
    (root / "init").chmod(0o755)
    run("sh", "-c", 'cd "$0" && find . | busybox cpio -o -H newc -R 0:0 > ../initramfs', root)
    return folder / "initramfs"


@contextmanager
def guest(cluster: Cluster, folder: Path, script: str) -> Iterator[Path]:
    """Runs `script`, in which $AGENT starts an agent of the cluster. Yields the console's file."""
    unpack_kernel(folder)
    relay = "busybox nc " + operator_flag(cluster, "--listen").replace(":", " ")
    command = [QEMU, "-accel", "tcg", "-smp", "2", "-m", "1024", "-nographic", "-no-reboot",
               "-kernel", str(next(folder.glob("kernel/boot/vmlinuz-*"))),
               "-initrd", str(make_initramfs(cluster, folder, script)),
               "-append", "console=ttyS0 quiet panic=-1",
               "-netdev", f"user,id=net,restrict=on,guestfwd=tcp:{OPERATOR}-cmd:{relay}",
               "-device", "virtio-net-pci,netdev=net,romfile=", "-cpu", "max", "-vga", "none"]
    try:
        with running(command, folder / "console"):
            yield folder / "console"
    finally:
        print(last_lines(text_of(folder / "console"), 60))
