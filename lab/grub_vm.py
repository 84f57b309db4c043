"""A virtual machine whose kernel is chosen by Debian's GRUB. QEMU starts that in the place of a boot sector."""

from __future__ import annotations

import shutil

from .cluster import Lab
from .layout import Identity, Settings
from .process import run
from .vm import KERNEL_ARGUMENTS, VirtualMachine, prepare, prepare_from_inside_the_lab

MODULES = "/usr/lib/grub/i386-pc"
ARGUMENTS = " ".join(it for it in KERNEL_ARGUMENTS if not it.startswith(("root=", "panic=")))


class GrubMachine(VirtualMachine):
    def furnish(self) -> None:
        kernel, boot = prepare(Settings.load().debian), self.root / "boot"
        (version,) = (path.name for path in (kernel / "root/usr/lib/modules").iterdir())
        run("chroot", self.root, "apt-get", "install", "--yes", "grub2-common")
        shutil.copy(kernel / "vmlinuz", boot / f"vmlinuz-{version}")
        shutil.copytree(MODULES, boot / "grub/i386-pc")
        (boot / "grub/grub.cfg").write_text(f"linux /boot/vmlinuz-{version} root=/dev/nvme0n1 {ARGUMENTS}\nboot\n")
        settings = f'GRUB_DEFAULT=0\nGRUB_TIMEOUT=0\nGRUB_TERMINAL=console\nGRUB_CMDLINE_LINUX="{ARGUMENTS}"\n'
        (self.root / "etc/default/grub").write_text(settings)
        (self.root / "etc/default/grub.d").mkdir(exist_ok=True)
        prefix = "--prefix=(hd0)/boot/grub"
        run("grub-mkimage", "--format=i386-pc", prefix, f"--output={self.loader}", "biosdisk", "ext2")


def add_node(lab: Lab, name: str) -> None:
    prepare_from_inside_the_lab()
    lab.boot([GrubMachine(lab.register(Identity(name, lab.free_number(), "zone-a", virtual=True)).identity)])
    lab.exec(name, "update-grub")
