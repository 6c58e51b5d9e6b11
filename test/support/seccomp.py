"""Runs a program under a seccomp profile, compiled by libseccomp as a container runtime compiles it.

Usage: seccomp.py PROFILE PROGRAM [ARGUMENT...]
"""

import ctypes
import json
import os
import signal
import sys

ALLOW, ERRNO = 0x7FFF0000, 0x00050000
OPERATORS = {"SCMP_CMP_EQ": 4, "SCMP_CMP_MASKED_EQ": 7}
UNKNOWN_CALL = -1


class Comparison(ctypes.Structure):
    _fields_ = [
        ("index", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("value", ctypes.c_uint64),
        ("value_two", ctypes.c_uint64),
    ]


def action_of(name: str, errno: int) -> ctypes.c_uint32:
    return ctypes.c_uint32({"SCMP_ACT_ALLOW": ALLOW, "SCMP_ACT_ERRNO": ERRNO | errno}[name])


def check(result: int, subject: str) -> None:
    if result < 0:
        sys.exit(f"libseccomp refused {subject}: {os.strerror(-result)}")


def load(profile: dict) -> None:
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(action_of(profile["defaultAction"], profile["defaultErrnoRet"])))
    for rule in profile["syscalls"]:
        action = action_of(rule["action"], rule.get("errnoRet", 1))
        conditions = [
            Comparison(each["index"], OPERATORS[each["op"]], each["value"], each.get("valueTwo", 0))
            for each in rule.get("args", [])
        ]
        array = (Comparison * len(conditions))(*conditions)
        for name in rule["names"]:
            number = library.seccomp_syscall_resolve_name(name.encode())
            # A runtime also passes over a call that is newer than its libseccomp.
            if number != UNKNOWN_CALL:
                check(library.seccomp_rule_add_array(context, action, number, len(conditions), array), name)
    # This also sets no_new_privs, as the compose file and the pod do.
    check(library.seccomp_load(context), "the filter")


with open(sys.argv[1]) as file:
    load(json.load(file))
# Python ignores these two, and the program would inherit that.
for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored, signal.SIG_DFL)
os.execvp(sys.argv[2], sys.argv[2:])
