"""Checks a Toolbooth audit export: python3 verify.py EXPORT KEY.pub [KEY.pub ...]

It follows docs/verifying.md, and needs only the standard library of Python 3.9 or later.
"""

import base64
import hashlib
import json
import sys
from typing import Any

# Ed25519, as RFC 8032 defines it. A point is (x, y, z), which stands for (x/z, y/z).
Point = tuple[int, int, int]
P = 2**255 - 19
ORDER = 2**252 + 27742317777372353535851937790883648493
D = -121665 * pow(121666, -1, P) % P


def add(one: Point, other: Point) -> Point:
    (x1, y1, z1), (x2, y2, z2) = one, other
    z, xx, yy = z1 * z2 % P, x1 * x2 % P, y1 * y2 % P
    less, more = z * z - D * xx * yy, z * z + D * xx * yy
    return z * less * (x1 * y2 + x2 * y1) % P, z * more * (yy + xx) % P, less * more % P


def times(count: int, point: Point) -> Point:
    total = (0, 1, 1)
    for bit in bin(count)[2:]:
        total = add(total, total)
        total = add(total, point) if bit == "1" else total
    return total


def number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def point_of(encoded: int) -> Point:
    y = encoded % 2**255
    square = (y * y - 1) * pow(D * y * y + 1, -1, P) % P
    x = pow(square, (P + 3) // 8, P)
    x = x if x * x % P == square else x * pow(2, (P - 1) // 4, P) % P
    return (x if x % 2 == encoded >> 255 else P - x), y, 1


def is_signed(key: bytes, message: bytes, signature: bytes) -> bool:
    r, s = signature[:32], number(signature[32:])
    k = number(hashlib.sha512(r + key + message).digest())
    x, y, _ = point_of(number(key))
    x, y, z = add(times(s, point_of(4 * pow(5, -1, P) % P)), times(k % ORDER, (P - x, y, 1)))
    x, y = x * pow(z, -1, P) % P, y * pow(z, -1, P) % P
    return len(signature) == 64 and s < ORDER and y + (x % 2 << 255) == number(r)


def verify(export: str, key_files: list[str]) -> None:
    keys = {}
    for name in key_files:
        der = base64.b64decode("".join(line for line in open(name) if "-----" not in line))
        keys[hashlib.sha256(der).hexdigest()[:16]] = der[-32:]
    position, previous = 0, "0" * 64

    def require(is_true: bool, problem: str) -> None:
        if not is_true:
            sys.exit(f"FAILED at position {position + 1}: {problem}")

    def require_signed(kind: str, record: dict[str, Any], fields: list[str]) -> None:
        text = f"toolbooth {kind} 1\n" + "".join(f"{record[field]}\n" for field in fields)
        require(record["key_id"] in keys, f"the {kind} is not signed by a given key")
        signature = base64.b64decode(record["signature"])
        require(is_signed(keys[record["key_id"]], text.encode(), signature), f"the {kind} has a wrong signature")

    lines = (line.strip() for line in open(export, "rb") if line.strip())
    header = json.loads(next(lines))["export"]
    require(header["format"] == 1 and header["sealed"], "this is not a sealed export")
    for record in map(json.loads, lines):
        if "cut" in record and position == 0:
            require_signed("cut", record["cut"], ["last", "hash", "cut_at"])
            position, previous = record["cut"]["last"], record["cut"]["hash"]
            continue
        require("seal" in record, "no seal covers this line")
        seal = record["seal"]
        digests = base64.b64decode(seal["digests"])
        require_signed("seal", seal, ["first", "last", "previous", "hash", "sealed_at"])
        require((seal["first"], seal["previous"]) == (position + 1, previous), "the seal does not follow the last one")
        chained = hashlib.sha256(bytes.fromhex(previous) + digests).hexdigest()
        require(chained == seal["hash"], "the seal has a wrong hash")
        for at in range(0, len(digests), 32):
            digest = hashlib.sha256(next(lines, b"")).digest()
            require(digest == digests[at : at + 32], "the event is changed or missing")
            position += 1
        previous = seal["hash"]
    require(position >= header["last"], "the export is cut short")
    print(f"OK up to position {position}, whose hash is {previous}")


verify(sys.argv[1], sys.argv[2:])
