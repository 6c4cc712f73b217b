"""Reads every file of a facts folder on one thread and does nothing with it: the floor for a Python process.

Further arguments name libraries to import first.
"""

import os
import sys


def read_all(folder: str) -> int:
    buffers = [bytearray(1 << 20)]
    total = 0
    for body in os.listdir(folder):
        directory = os.open(os.path.join(folder, body), os.O_RDONLY)
        for name in os.listdir(directory):
            file = os.open(name, os.O_RDONLY, dir_fd=directory)
            while (count := os.readv(file, buffers)) == len(buffers[0]):
                total += count
            total += count
            os.close(file)
        os.close(directory)
    return total


if __name__ == "__main__":
    for library in sys.argv[2:]:
        __import__(library)
    print(read_all(sys.argv[1]))
