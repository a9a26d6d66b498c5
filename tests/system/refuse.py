#!/usr/bin/python3
"""refuse.py CALL ERRNO COMMAND...: runs COMMAND with one system call failing, as a container's seccomp profile has it."""

import ctypes
import errno
import os
import sys

ALLOW, FAIL_WITH = 0x7FFF0000, 0x00050000

call, error, *command = sys.argv[1:]
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
number = seccomp.seccomp_syscall_resolve_name(call.encode())
assert seccomp.seccomp_rule_add_array(rules, FAIL_WITH | getattr(errno, error), number, 0, None) == 0
assert seccomp.seccomp_load(rules) == 0
os.execv(command[0], command)
