"""The Linux distribution: os-release, and the package database."""

from tests.rig.case import Host
from tests.rig.machine import Machine

DISTRIBUTIONS = {  # ID: (NAME, ID_LIKE)
    "ubuntu": ("Ubuntu", "debian"),
    "debian": ("Debian GNU/Linux", ""),
    "pop": ("Pop!_OS", "ubuntu debian"),
    "linuxmint": ("Linux Mint", "ubuntu debian"),
    "fedora": ("Fedora Linux", ""),
    "rhel": ("Red Hat Enterprise Linux", "fedora"),
    "centos": ("CentOS Stream", "rhel fedora"),
    "rocky": ("Rocky Linux", "rhel centos fedora"),
    "almalinux": ("AlmaLinux", "rhel centos fedora"),
    "amzn": ("Amazon Linux", "fedora"),
    "arch": ("Arch Linux", ""),
    "manjaro": ("Manjaro Linux", "arch"),
    "opensuse-leap": ("openSUSE Leap", "suse opensuse"),
}
CODENAMES = {
    "18.04": "bionic", "20.04": "focal", "22.04": "jammy", "24.04": "noble",
    "debian-11": "bullseye", "debian-12": "bookworm", "debian-13": "trixie",
}  # fmt: skip


def identity(host: Host) -> tuple[str, str]:
    name, _, release = host.os.rpartition("-")
    return (name, release) if name else (release, "")


def _uses_dpkg(host: Host) -> bool:
    name = identity(host)[0]
    return "debian" in name + DISTRIBUTIONS.get(name, ("", ""))[1]


def install(machine: Machine, host: Host) -> None:
    identifier, release = identity(host)
    name, like = DISTRIBUTIONS.get(identifier, (identifier.title(), ""))
    fields = {
        "PRETTY_NAME": f'"{name} {release}"',
        "NAME": f'"{name}"',
        "VERSION_ID": release and f'"{release}"',
        "VERSION": release and f'"{release}"',
        "VERSION_CODENAME": CODENAMES.get(host.os) or CODENAMES.get(release),
        "ID": identifier,
        "ID_LIKE": f'"{like}"' if " " in like else like,
    }
    machine.write(
        "/usr/lib/os-release", "".join(f"{key}={value}\n" for key, value in fields.items() if value)
    )
    machine.link("/etc/os-release", "../usr/lib/os-release")
    if _uses_dpkg(host):
        machine.write("/etc/debian_version", f"{release}\n" if identifier == "debian" else "bookworm/sid\n")
        stanzas = [
            f"Package: {package}\nStatus: install ok installed\nPriority: optional\nSection: libs\n"
            f"Maintainer: Packagers\nArchitecture: amd64\nVersion: {version}\nDescription: {package}\n\n"
            for package, version in sorted({"base-files": "12", **machine.debs}.items())
        ]
        machine.write("/var/lib/dpkg/status", "".join(stanzas))
        machine.directory("/var/lib/dpkg/updates")
        machine.directory("/var/lib/dpkg/info")
    else:
        machine.absent += ["/usr/bin/apt*", "/usr/bin/dpkg*", "/etc/apt", "/etc/dpkg"]
