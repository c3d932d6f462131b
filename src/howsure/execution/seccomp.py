"""A seccomp filter for what bubblewrap's namespaces and the resource limits leave open."""

import errno
import platform
import struct
from functools import cache

_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
"""Each one's place in the pairs below, and the kernel's code for its calling convention."""
_CLONE, _NEW_USER = (56, 220), 0x10000000
_REFUSED = {
    # In a namespace of its own, a program could mount a disk of any size.
    "unshare": (272, 97),
    "clone3": (435, 435),
    # Memory that no limit counts.
    "memfd_create": (319, 279),
    "shmget": (29, 194),
    "msgget": (68, 186),
    "semget": (64, 190),
    # No namespace holds the user's keyring, or a virtual machine's sockets to its host.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "socket": (41, 198),
    "io_uring_setup": (425, 425),
    # Large parts of the kernel that no solution needs.
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "ptrace": (101, 117),
    "userfaultfd": (323, 282),
}
_LOAD, _EQUAL, _AT_LEAST, _HAS_BITS, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _CONVENTION, _FIRST_ARGUMENT = 0, 4, 16
_X32_CALLS = 0x40000000
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.ENOSYS  # told so, libc tries clone for clone3


@cache
def syscall_filter() -> bytes:
    """Classic BPF, or none on other machines. A step is a code, two jumps and a value."""
    if platform.machine() not in _MACHINES:
        return b""
    column, convention = _MACHINES[platform.machine()]
    refuse = (_RETURN, 0, 0, _REFUSE)
    steps = [(_LOAD, 0, 0, _CONVENTION), (_EQUAL, 1, 0, convention), refuse]
    steps += [(_LOAD, 0, 0, _NUMBER), (_AT_LEAST, 0, 1, _X32_CALLS), refuse]
    for numbers in _REFUSED.values():
        steps += [(_EQUAL, 0, 1, numbers[column]), refuse]
    steps += [(_EQUAL, 0, 3, _CLONE[column]), (_LOAD, 0, 0, _FIRST_ARGUMENT)]
    steps += [(_HAS_BITS, 0, 1, _NEW_USER), refuse, (_RETURN, 0, 0, _ALLOW)]
    return b"".join(struct.pack("HBBI", *step) for step in steps)
