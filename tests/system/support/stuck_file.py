"""Run in a mount namespace of its own: sends the socket in argv[1] a FUSE file that nobody else
can close, argv[2] times, and holds on until standard input ends."""

import ctypes
import os
import socket
import struct
import sys
import threading

OPEN, FLUSH, INIT = 14, 25, 26
REPLIES = {INIT: struct.pack("IIIIHHI", 7, 22, 0, 0, 0, 0, 4096), OPEN: bytes(16), FLUSH: b""}


def serve(device):
    while True:
        _, operation, unique, _, _, _, pid = struct.unpack_from("IIQQIII", os.read(device, 65536))
        if operation in REPLIES and (operation != FLUSH or pid == os.getpid()):
            reply = REPLIES[operation]
            os.write(device, struct.pack("IiQ", 16 + len(reply), 0, unique) + reply)


def main(address, times):
    device = os.open("/dev/fuse", os.O_RDWR)
    open("stuck", "w").close()
    options = f"fd={device},rootmode=100644,user_id=0,group_id=0".encode()
    assert ctypes.CDLL(None).mount(b"stuck", b"stuck", b"fuse", 0, options) == 0
    threading.Thread(target=serve, args=[device], daemon=True).start()
    file = os.open("stuck", os.O_RDONLY)
    try:
        for _ in range(int(times)):
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as peer:
                peer.connect(address)
                socket.send_fds(peer, [b"rubbish"], [file] * 3)
    finally:
        os.close(file)
    sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
