"""usage: old_kernel.py COMMAND...

Runs a command on x86-64 with the system calls, and the kinds of madvise, that Linux 3.17 has."""

import ctypes
import errno
import os
import struct
import sys

LAST_CALL, MADVISE, LAST_ADVICE = 321, 28, 17
LOAD, IF_ABOVE, IF_EQUAL, RETURN = 0x20, 0x25, 0x15, 0x06
CALL_OFFSET, THIRD_ARGUMENT_OFFSET = 0, 32
ALLOW, FAIL_WITH = 0x7FFF0000, 0x50000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, FILTER_MODE = 22, 38, 2

# Each step: the operation, the steps to skip if true and if false, the operand.
STEPS = [
    (LOAD, 0, 0, CALL_OFFSET),
    (IF_ABOVE, 0, 1, LAST_CALL),
    (RETURN, 0, 0, FAIL_WITH | errno.ENOSYS),
    (IF_EQUAL, 0, 3, MADVISE),
    (LOAD, 0, 0, THIRD_ARGUMENT_OFFSET),
    (IF_ABOVE, 0, 1, LAST_ADVICE),
    (RETURN, 0, 0, FAIL_WITH | errno.EINVAL),
    (RETURN, 0, 0, ALLOW),
]

if __name__ == "__main__":
    steps = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in STEPS))
    program = struct.pack("HP", len(STEPS), ctypes.addressof(steps))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    if prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or prctl(PR_SET_SECCOMP, FILTER_MODE, program):
        sys.exit(f"seccomp: {os.strerror(ctypes.get_errno())}")
    os.execvp(sys.argv[1], sys.argv[1:])
